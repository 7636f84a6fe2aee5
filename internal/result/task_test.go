package result

import "testing"

func TestEveryTaskHasAKeyAndABrief(t *testing.T) {
	for _, task := range Tasks {
		if task.Key() == "" || briefs[task] == nil {
			t.Errorf("%s lacks its key or its brief", task)
		}
	}
	if len(answerKeys) != len(Tasks) {
		t.Error("a task that has a key is not in Tasks")
	}
}
