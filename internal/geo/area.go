package geo

import (
	"math"
	"slices"
)

// Area is a circle or a box around a point.
type Area struct {
	Centre Point
	// HalfWidth and HalfHeight are in metres. Both are the radius of a circle.
	HalfWidth, HalfHeight float64
	Box                   bool
}

// Range is the scores from Low up to, but without, High.
type Range struct{ Low, High float64 }

// Holds reports whether p is in the area, and if so its metres from the centre.
func (a Area) Holds(p Point) (distance float64, inside bool) {
	if !a.Box {
		distance = Distance(a.Centre, p)
		return distance, distance <= a.HalfWidth
	}
	if meridianDistance(p, a.Centre) > a.HalfHeight || Distance(p, Point{a.Centre.Longitude, p.Latitude}) > a.HalfWidth {
		return 0, false
	}
	return Distance(a.Centre, p), true
}

// compass is the order in which Redis searches a cell and its neighbours. Keeping to
// it gives an unsorted search the same reply.
var compass = [...]struct{ east, north int }{{0, 0}, {0, 1}, {0, -1}, {1, 0}, {-1, 0}, {1, 1}, {-1, 1}, {1, -1}, {-1, -1}}

// Ranges returns at most nine distinct ranges in which to look for the area's points.
func (a Area) Ranges() []Range {
	low, high := a.bounds()
	middle := cellAt(a.Centre, a.depth(), maxLatitude)
	if middle.depth > 1 && !neighboursReach(middle, low, high) {
		middle = cellAt(a.Centre, middle.depth-1, maxLatitude)
	}
	from, to := middle.corners()
	ranges := make([]Range, 0, len(compass))
	for _, way := range compass {
		needless := way.north < 0 && from.Latitude < low.Latitude || way.north > 0 && to.Latitude > high.Latitude ||
			way.east < 0 && from.Longitude < low.Longitude || way.east > 0 && to.Longitude > high.Longitude
		if r := middle.moved(way.east, way.north).scores(); (!needless || middle.depth == 1) && !slices.Contains(ranges, r) {
			ranges = append(ranges, r)
		}
	}
	return ranges
}

func neighboursReach(middle cell, low, high Point) bool {
	from, _ := middle.moved(-1, -1).corners()
	_, to := middle.moved(1, 1).corners()
	short := from.Longitude > low.Longitude || from.Latitude > low.Latitude || to.Longitude < high.Longitude || to.Latitude < high.Latitude
	return !short
}

// bounds returns the corners of a rectangle of degrees around the area, which is
// widest on the side of the nearer pole.
func (a Area) bounds() (low, high Point) {
	up := a.HalfHeight / earthRadius / radian
	across := a.HalfWidth / earthRadius / math.Cos(radians(math.Abs(a.Centre.Latitude)+up)) / radian
	return Point{a.Centre.Longitude - across, a.Centre.Latitude - up}, Point{a.Centre.Longitude + across, a.Centre.Latitude + up}
}

// depth returns that of the cells that are about as large as the area.
func (a Area) depth() int {
	const halfEquator = 20037726.37
	reach := a.HalfWidth
	if a.Box {
		reach = math.Hypot(a.HalfWidth, a.HalfHeight)
	}
	if reach == 0 {
		return finest
	}
	depth := -1
	for ; reach < halfEquator; reach *= 2 {
		depth++
	}
	for _, parallel := range [...]float64{66, 80} { // cells narrow towards the poles
		if math.Abs(a.Centre.Latitude) > parallel {
			depth--
		}
	}
	return min(max(depth, 1), finest)
}
