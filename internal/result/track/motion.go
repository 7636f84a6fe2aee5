package track

import "ortrun/internal/result/geom"

// Standard deviations for one update, as shares of the box's width or height.
const (
	positionNoise = 1.0 / 20
	velocityNoise = 1.0 / 160
)

// motion is a constant-velocity Kalman filter of a box's centre, width and
// height. Their noises are independent, so it falls into four small filters.
// It holds the width, not the aspect ratio, which changes too fast for a filter
// while an object crosses the edge of the picture.
type motion [4]axis

// axis estimates one value and its velocity.
type axis struct {
	value, velocity float64
	pp, pv, vv      float64 // their covariance
}

// measure returns what is filtered, and the length to which each noise is proportional.
func measure(b geom.Box) (values, scales [4]float64) {
	c, w, h := b.Centre(), b.Width(), b.Height()
	sx, sy := max(w, 1), max(h, 1)
	return [4]float64{c.X, c.Y, w, h}, [4]float64{sx, sy, sx, sy}
}

func newMotion(b geom.Box) (m motion) {
	values, scales := measure(b)
	for i, scale := range scales {
		m[i] = axis{value: values[i], pp: square(2 * positionNoise * scale), vv: square(10 * velocityNoise * scale)}
	}
	return m
}

func (m *motion) box() geom.Box {
	return geom.Centred(m[0].value, m[1].value, m[2].value, m[3].value)
}

// predict moves on by one update. A lost object keeps its size, or it would
// soon shrink to nothing or cover its neighbours.
func (m *motion) predict(lost bool) {
	if lost {
		m[2].velocity, m[3].velocity = 0, 0
	}
	_, scales := measure(m.box())
	for i, scale := range scales {
		a := &m[i]
		a.value += a.velocity
		a.pp += 2*a.pv + a.vv + square(positionNoise*scale)
		a.pv += a.vv
		a.vv += square(velocityNoise * scale)
	}
}

// correct takes in a sighting.
func (m *motion) correct(seen geom.Box) {
	values, _ := measure(seen)
	_, scales := measure(m.box())
	for i, scale := range scales {
		a := &m[i]
		surprise, variance := values[i]-a.value, a.pp+square(positionNoise*scale)
		valueGain, velocityGain := a.pp/variance, a.pv/variance
		a.value += valueGain * surprise
		a.velocity += velocityGain * surprise
		a.vv -= velocityGain * a.pv
		a.pv -= valueGain * a.pv
		a.pp -= valueGain * a.pp
	}
}

func square(x float64) float64 { return x * x }
