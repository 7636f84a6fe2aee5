package labels

import "strings"

// Categories returns the map from a model's classes to COCO category ids. A model
// is COCO's if most of its names are, since some spell a few their own way
// ("motorbike", "tvmonitor").
func Categories(names []string) func(class int) int {
	mostly := func(coco []string) bool {
		same := 0
		for class, name := range coco {
			if class < len(names) && strings.EqualFold(names[class], name) {
				same++
			}
		}
		return 2*same > len(coco)
	}
	switch {
	case len(names) == 80 && mostly(COCO()):
		return COCOCategory
	case mostly(COCO91()):
		return func(class int) int { return class }
	}
	return func(class int) int { return class + 1 }
}
