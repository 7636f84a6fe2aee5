package postprocess

// SetOptions replaces the thresholds for the calls that follow.
func (d *Decoder) SetOptions(opts Options) { d.opts = opts }
