package predict

import (
	"errors"
	"strings"
	"testing"

	"ortrun/internal/base/hint"
)

func TestAdviceOnASecondModelNamesItsOwnFlags(t *testing.T) {
	err := secondModelError(hint.With(errors.New("it lists no alphabet; pass --labels FILE"), "give --labels its dictionary"))
	if err.Error() != "--then: it lists no alphabet; pass --then-labels FILE" || hint.Of(err) != "give --then-labels its dictionary" {
		t.Errorf("got %q, with the hint %q", err, hint.Of(err))
	}
	if advice := aboutSecondModel("give --labels and --mean"); !strings.HasSuffix(advice, "MODEL.ortrun.json, not from flags") {
		t.Error(advice)
	}
}
