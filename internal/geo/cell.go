package geo

// finest is the depth of the cells that scores name.
const finest = 26

// cell is a square of the grid that has 2^depth columns and rows. A point on the
// map's east or north edge falls just outside the grid, as it does in Redis.
type cell struct {
	column, row uint32
	depth       int
}

func cellAt(p Point, depth int, latitudeLimit float64) cell {
	index := func(degrees, limit float64) uint32 {
		return uint32((degrees + limit) / (2 * limit) * float64(int64(1)<<depth))
	}
	return cell{index(p.Longitude, maxLongitude), index(p.Latitude, latitudeLimit), depth}
}

func cellOf(bits uint64) cell { return cell{gather(bits >> 1), gather(bits), finest} }

// bits interleaves the column and the row, so that a cell's parts are consecutive.
func (c cell) bits() uint64 { return spread(c.column)<<1 | spread(c.row) }

// scores returns the scores of the points in c.
func (c cell) scores() Range {
	shift := 2 * (finest - c.depth)
	return Range{float64(c.bits() << shift), float64((c.bits() + 1) << shift)}
}

// corners returns the south-west and the north-east corner.
func (c cell) corners() (low, high Point) {
	edge := func(index uint32, limit float64) float64 {
		return float64(float64(index)/float64(int64(1)<<c.depth)*(2*limit)) - limit
	}
	return Point{edge(c.column, maxLongitude), edge(c.row, maxLatitude)},
		Point{edge(c.column+1, maxLongitude), edge(c.row+1, maxLatitude)}
}

// moved returns a neighbour. The grid wraps around.
func (c cell) moved(east, north int) cell {
	if east != 0 {
		c.column = (c.column + uint32(east)) % (1 << c.depth)
	}
	if north != 0 {
		c.row = (c.row + uint32(north)) % (1 << c.depth)
	}
	return c
}

// lanes[i] has alternate runs of 2^i set and clear bits.
var lanes = [...]uint64{
	0x5555555555555555, 0x3333333333333333, 0x0f0f0f0f0f0f0f0f,
	0x00ff00ff00ff00ff, 0x0000ffff0000ffff, 0x00000000ffffffff,
}

// spread moves bit i to bit 2i.
func spread(n uint32) uint64 {
	bits := uint64(n)
	for i := len(lanes) - 2; i >= 0; i-- {
		bits = (bits | bits<<(1<<i)) & lanes[i]
	}
	return bits
}

// gather undoes spread, and ignores the odd bits.
func gather(bits uint64) uint32 {
	for i, lane := range lanes[:len(lanes)-1] {
		bits &= lane
		bits |= bits >> (1 << i)
	}
	return uint32(bits)
}
