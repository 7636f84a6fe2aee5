package cli

import (
	"context"
	"fmt"
	"math"

	"ortrun/internal/run/arrays"

	"github.com/spf13/cobra"
)

type tensorShowOptions struct{ json, all bool }

func newTensorShow(a *app) *cobra.Command {
	var o tensorShowOptions
	cmd := &cobra.Command{
		Use:   "show ARRAY...",
		Short: "Print an array's dtype, shape, layout, statistics and values",
		Long: `Print an array's dtype, shape, layout, statistics and values.

A .npz without a name stands for all its arrays. Strides count elements, not
bytes. The minimum, maximum and mean ignore NaNs.`,
		Example: `  ortrun tensor show out.npz
  ortrun tensor sub got.npy want.npy | ortrun tensor show - --json`,
	}
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON")
	a.addBackground(cmd.Flags())
	cmd.Flags().BoolVar(&o.all, "all", false, fmt.Sprintf("print every value, also of an array with more than %d", arrays.ShowLimit))
	a.runWithNumbers(cmd, 1, 0, func(args []string) error { return o.run(cmd.Context(), a, args) })
	return cmd
}

func (o *tensorShowOptions) run(ctx context.Context, a *app, refs []string) error {
	limit := arrays.ShowLimit
	if o.all {
		limit = math.MaxInt
	}
	shown, err := a.arrayReader("").Gather(ctx, refs)
	switch {
	case err != nil:
		return err
	case o.json:
		return a.printJSON(arrays.NewReport(shown, limit))
	}
	return arrays.Show(a.stdout, shown, limit)
}
