package imageio

import "fmt"

// maxScans bounds a progressive JPEG, each scan of which costs a pass over the
// picture however few bytes it has. Encoders write about ten.
const maxScans = 100

var errTooManyScans = fmt.Errorf("it has more than the limit of %d scans", maxScans)
