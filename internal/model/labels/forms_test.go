package labels

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
)

func TestFormsThatPeopleHave(t *testing.T) {
	const gapped, dense = "cat|big dog||owl", "cat|big dog|owl"
	const paddleOCR = "Hpi: &a [[1, 3]]\nPostProcess:\n  character_dict:\n" +
		"  - \u3000\n  - '!'\n  - ''''\n  - '~'\n  - ' '\n  - 0\n  - 🚨\n"
	for _, c := range []struct{ ext, content, want string }{
		{".txt", "0  cat\n1  big dog\n3  owl\n", gapped},
		{".txt", "3\towl\r\n0\tcat\r\n\r\n1\tbig dog", gapped},
		{".txt", "# id, then name\n0: cat\n1:big dog\n2\n3 : 'owl',", gapped},
		{".txt", "id name\n0. cat\n1 - big dog\n3 owl", gapped},
		{".txt", "1 cat\n2 cat\n3 dog\n4 owl", "|cat|cat|dog|owl"},
		{".txt", "0 person", "person"},
		{".txt", "0 tench, Tinca tinca\n1 7 up", "tench, Tinca tinca|7 up"},

		// These numbers are part of the names.
		{".txt", "30 km/h\n50 km/h\nstop", "30 km/h|50 km/h|stop"},
		{".txt", "0 stars\n1 star\n2 stars", "0 stars|1 star|2 stars"},
		{".txt", "1 cent\n5 cents\n1 euro", "1 cent|5 cents|1 euro"},
		{".txt", "7 up", "7 up"},
		{".txt", "0\n1\n2", "0|1|2"},
		{".txt", "0\n1\n2\nfist\npalm", "0|1|2|fist|palm"},
		{".txt", "0-2\n4-6", "0-2|4-6"},
		{".txt", "0 - 2\n4 - 6", "0 - 2|4 - 6"},
		{".txt", "0:00\n1:30", "0:00|1:30"},
		{".txt", "name\ndate, signed\nlabel", "name|date, signed|label"},

		{".csv", "id,name\n0,cat\n1,big dog\n3,owl\n", gapped},
		{".txt", "Class ID\tClass Name\n0\tcat\n1\tbig dog\n3\towl\n", gapped},
		{".csv", "Our classes;;\n;;\nName;Count;Index\nowl;7;3.0\ncat;7;0.0\n\"big dog\";9;1.0\n;;\n", gapped},
		{".csv", "index,mid,display_name\n0,/m/1,cat\n1,/m/2,big dog\n3,/m/3,owl", gapped},
		{".csv", "label,name\n0,cat\n1,big dog\n3,owl", gapped},
		{".csv", ",label\n0,cat\n1,big dog\n3,owl", gapped},
		{".csv", "#,name\n0,cat\n1,big dog\n3,owl", gapped},
		{".csv", "Nr;Klasse\n0;cat\n1;big dog\n3;owl", gapped},
		{".csv", "cat,0\nbig dog,1\nowl,3", gapped},
		{".csv", "name, r, g, b\ncat, 9, 9, 9\nbig dog, 1, 2, 3\nowl, 0, 0, 0", dense},
		{".csv", "name,images\ncat,12\nbig dog,5\nowl,70", dense},
		{".csv", "id,name\nn01,cat\nn02,big dog\nn03,owl", dense},
		{".csv", "label\ncat\nbig dog\nowl", dense},
		{".csv", "cat\nbig dog\nowl", dense},
		{".csv", "id;name\n0;a, b, c\n1;d, e, f", "a, b, c|d, e, f"},
		{".csv", "id,name\n0,7\n1,007", "7|007"},

		{".yaml", "type: yolov8\nclasses:\n  - cat\n  - big dog\n  - owl\n", dense},
		{".yaml", "classes: 3\nmodel:\n  classes: {0: cat, 1: big dog, 3: owl}\n", gapped},
		{".yaml", "names: [cat, big dog, owl]\nclasses: [0, 2]\n", dense},
		{".yml", "PostProcess:\n  Topk:\n    label_list: [cat, big dog, owl]\n", dense},
		{".yml", paddleOCR, "\u3000|!|'|~| |0|🚨"},
		{".json", `{"classes": ["cat", "big dog", "owl"]}`, dense},
	} {
		if got, err := parseFile(c.content, c.ext); err != nil || strings.Join(got, "|") != c.want {
			t.Errorf("%q as %s: got %q, %v; want %s", c.content, c.ext, got, err, c.want)
		}
	}
}

func TestAmbiguousFormsNameTheirCause(t *testing.T) {
	for _, c := range []struct{ ext, content, want string }{
		{".txt", "0 cat\n1 dog\nowl", `but "owl" does not`},
		{".txt", "0 cat\n1 dog\n1 owl", "class 1 has two names"},
		{".txt", "0 cat\n99999999 dog", "expected 0 to 1048575"},
		{".csv", "english,french\ncat,chat", "which column holds the names"},
		{".csv", "id,name\n0,cat\n1,dog\nx,owl", `found the id "x" for "owl"`},
		{".csv", "id,name\n0,tench, Tinca tinca", "more cells than the header"},
		{".csv", "id,name\n", "is empty"},
		{".csv", "name,colour\n,red\n,blue", "the column of the names is empty"},
	} {
		if got, err := parseFile(c.content, c.ext); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q as %s: got %q, %v; want %s", c.content, c.ext, got, err, c.want)
		}
	}
}

func TestAnyNamesWithIDsAreReadBack(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`[a-rA-R猫][a-z0-9 ,;:'é-]{0,8}[a-r]`)
		names := rapid.SliceOfNDistinct(name, 2, 9, rapid.ID).Draw(t, "names")
		var want []string
		var numbered, table strings.Builder
		rows := csv.NewWriter(&table)
		rows.Comma = rapid.SampledFrom([]rune(",;\t")).Draw(t, "separator")
		_ = rows.Write([]string{"name", "id"}) // a Builder takes everything
		for i, name := range names {
			want = append(want, make([]string, min(i, rapid.IntRange(0, 3).Draw(t, "gap")))...)
			fmt.Fprintln(&numbered, len(want), name)
			_ = rows.Write([]string{name, strconv.Itoa(len(want))})
			want = append(want, name)
		}
		rows.Flush()
		for ext, content := range map[string]string{".txt": numbered.String(), ".csv": table.String()} {
			if got, err := parseFile(content, ext); err != nil || !slices.Equal(got, want) {
				t.Fatalf("%q: got %q, %v", content, got, err)
			}
		}
	})
}
