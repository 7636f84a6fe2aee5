package labels

import "strings"

// FindAll looks up classes as users list them. Each value is one name or id, which
// may itself hold commas, or several with commas between them.
func FindAll(names, values []string) ([]int, error) {
	var classes []int
	for _, value := range values {
		if class, err := Find(names, value); err == nil {
			classes = append(classes, class)
			continue
		}
		for name := range strings.SplitSeq(value, ",") {
			class, err := Find(names, strings.TrimSpace(name))
			if err != nil {
				return nil, err
			}
			classes = append(classes, class)
		}
	}
	return classes, nil
}
