package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// This file lays out the help. --help fits a screen, and --help-all leaves nothing out.

const (
	screenRows    = 45
	widestHelp    = 100 // columns; longer lines are hard to read
	narrowestHelp = 40
)

// welcome is what ortrun says when it is given no arguments.
const welcome = `ortrun runs vision models on pictures, videos and documents.

  ortrun infer photo.jpg --save out/    find objects, and draw them in a copy
  ortrun pull                           list the models that it can download
  ortrun infer -m MODEL photos/         run one of those, or your own .onnx file

'ortrun --help' lists all commands.
`

// addHelp gives every command below root its --help and --help-all.
func addHelp(root *cobra.Command) {
	flags := root.PersistentFlags()
	help := flags.BoolP("help", "h", false, "show the everyday flags")
	flags.BoolFunc("help-all", "show all flags", func(string) error {
		*help = true
		return nil
	})
	groupFlags(root)
	root.SetUsageFunc(func(cmd *cobra.Command) error { // cobra shows it after "help" with an unknown topic
		_, err := fmt.Fprintln(cmd.OutOrStderr(), "'ortrun --help' lists the commands.")
		return err
	})
}

// groupFlags puts a command's flags under headings. A flag stands in the first group that
// names it, or else among the other flags. --help shows only the first group.
func groupFlags(cmd *cobra.Command, groups ...flagGroup) {
	cmd.SetHelpFunc(func(cmd *cobra.Command, _ []string) {
		out := cmd.OutOrStdout()
		page := helpPage{cmd: cmd, groups: groups, all: cmd.Flags().Changed("help-all")}
		page.width = min(max(columnsOf(out), narrowestHelp), widestHelp)
		_, _ = io.WriteString(out, page.String()) // cobra takes no error from here
	})
}

type helpPage struct {
	cmd    *cobra.Command
	groups []flagGroup
	all    bool
	width  int
}

// String drops the last paragraphs of the description from a short page that would not fit.
func (p helpPage) String() string {
	description := strings.Split(cmp.Or(p.cmd.Long, p.cmd.Short+"."), "\n\n")
	for i, paragraph := range description {
		description[i] = wrap(paragraph, p.width)
	}
	rest := slices.Concat(p.usage(), p.commands(), p.flags(), p.footer())
	for {
		page := strings.Join(slices.Concat(description, rest), "\n\n") + "\n"
		if p.all || len(description) == 1 || countRows(page, p.width) <= screenRows {
			return page
		}
		description = description[:len(description)-1]
	}
}

func (p helpPage) usage() []string {
	blocks := []string{"Usage: " + p.cmd.UseLine()}
	if p.cmd.Example != "" {
		blocks = append(blocks, "Examples:\n"+p.cmd.Example)
	}
	return blocks
}

func (p helpPage) commands() (blocks []string) {
	for _, group := range append(slices.Clone(p.cmd.Groups()), &cobra.Group{Title: "Commands:"}) {
		var rows strings.Builder
		for _, command := range p.cmd.Commands() {
			if command.GroupID == group.ID && command.IsAvailableCommand() {
				fmt.Fprintf(&rows, "\n  %-*s %s", command.NamePadding(), command.Name(), command.Short)
			}
		}
		if rows.Len() > 0 {
			blocks = append(blocks, group.Title+rows.String())
		}
	}
	return blocks
}

func (p helpPage) flags() (blocks []string) {
	own, shared := p.cmd.LocalNonPersistentFlags(), p.cmd.Root().PersistentFlags()
	var inOrder []string // own has lost the order in which they were declared
	p.cmd.Flags().VisitAll(func(flag *pflag.Flag) { inOrder = append(inOrder, flag.Name) })
	groups := append(slices.Clone(p.groups), flagGroup{otherFlags, inOrder})
	if len(p.groups) == 0 {
		groups[0].title = "Flags"
	}
	if !p.all {
		groups = groups[:1]
	}
	add := func(title string, flags *pflag.FlagSet) {
		if flags.HasAvailableFlags() {
			blocks = append(blocks, title+":\n"+strings.TrimRight(flags.FlagUsagesWrapped(p.width), "\n"))
		}
	}
	var listed []string
	for _, group := range groups {
		fresh := slices.DeleteFunc(slices.Clone(group.flags), func(name string) bool { return slices.Contains(listed, name) })
		add(group.title, pick(own, fresh))
		listed = append(listed, fresh...)
	}
	if p.all {
		add("Flags of every command", shared)
	}
	return blocks
}

func (p helpPage) footer() []string {
	switch path := p.cmd.CommandPath(); {
	case p.cmd.HasAvailableSubCommands():
		return []string{fmt.Sprintf("'%s COMMAND --help' explains a command, and --help-all shows more.", path)}
	case p.all:
		return nil
	default:
		return []string{fmt.Sprintf("'%s --help-all' shows more, with all flags.", path)}
	}
}

// wrap fills the lines of a paragraph. One with indented lines is laid out already.
func wrap(paragraph string, width int) string {
	if strings.Contains("\n"+paragraph, "\n ") {
		return paragraph
	}
	var lines []string
	for word := range strings.FieldsSeq(paragraph) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+1+len(word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return strings.Join(lines, "\n")
}

// countRows returns the rows that a text fills on a terminal, which breaks long lines.
func countRows(page string, width int) (rows int) {
	for line := range strings.Lines(page) {
		rows += max(len(strings.TrimSuffix(line, "\n"))-1, 0)/width + 1
	}
	return rows
}
