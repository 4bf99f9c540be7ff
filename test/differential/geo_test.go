package differential

import (
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"
)

// geoRules lack the words "point" and "size", which a geoRegion adds. Members are
// added only at points of their own, as Redis leaves the order of equal distances open.
var geoRules = grammar{
	"command": "searching|searching|searching|searching|storing|asking|asking|other",
	"searching": "GEOSEARCH key from by options|GEOSEARCH key options by from|GEORADIUS key centre length options|" +
		"GEORADIUS_RO key centre length options|GEORADIUSBYMEMBER key name length options|GEORADIUSBYMEMBER_RO key name length options",
	"storing": "GEOSEARCHSTORE copy key from by order|GEORADIUS key centre length order STORE copy|" +
		"GEORADIUSBYMEMBER key name length STOREDIST a STORE copy order|GEOSEARCHSTORE copy copy from by options",
	"asking": "GEOPOS key name name|GEOHASH key name name|GEODIST key name name|GEODIST key name name unit|" +
		"ZRANGE copy 0 -1 WITHSCORES|ZRANGE copy 0 -1 WITHSCORES|PEXPIRETIME copy",
	"other": "SET copy 1|DEL copy|PEXPIREAT copy unixmillis|ZREM key name|GEOSEARCH key clause clause clause|" +
		"GEORADIUS_RO key centre length clause|GEOADD copy flag flag wrong name|GEOADD key NX XX point name|GEOADD key CH CH CH",

	"key":     "a|a|a|a|a|a|copy|absent",
	"copy":    "b|{t}1",
	"name":    "m0|m1|m2|m3|m4|m5|m6|m7|m8|nobody",
	"flag":    "||NX|XX|CH|GT",
	"centre":  "point|point|point|point|point|point|point|point|wrong",
	"wrong":   "181 0|0 85.06|-inf inf|x 0|0 nan|1e30 -0",
	"from":    "FROMMEMBER name|FROMLONLAT centre",
	"by":      "BYRADIUS length|BYBOX size size M|bybox size size unit",
	"length":  "size M|size M|size unit",
	"unit":    "m|KM|ft|MI|yd",
	"order":   "|ASC|DESC|COUNT count|COUNT count ANY|DESC COUNT count|ANY ASC COUNT count",
	"count":   "1|3|3|10|1000|0|x",
	"options": "order|order detail|detail order detail|WITHHASH WITHCOORD WITHDIST",
	"detail":  "WITHDIST|WITHHASH|WITHCOORD",
	"clause":  "from|by|detail|ANY|COUNT 1|STOREDIST|STORE copy|BYRADIUS -1 m|BYRADIUS x m|BYBOX 1 -1 m|BYBOX x 1 m|BYBOX 1 x m",
}

// geoRegion is a patch of the map: its middle, and the degrees that it reaches.
type geoRegion struct{ longitude, latitude, reach float64 }

// geoRegions go from a room to the world, and cross the date line and the polar circles.
var geoRegions = []geoRegion{
	{13.4, 52.5, 0.0005}, {0, 0, 0.2}, {-70.6, -33.4, 3}, {180, -17, 2}, {20, 70, 8}, {-179, -82, 3}, {0, 0, 180},
}

func (r geoRegion) point(g generator) string {
	longitude := math.Remainder(r.longitude+r.reach*(2*g.Float64()-1), 360)
	return fmt.Sprintf("%.9f %.9f", longitude, r.latitude+min(r.reach, 85)*(2*g.Float64()-1))
}

// rules returns geoRules with points in the region, and sizes to suit it.
func (r geoRegion) rules(g generator) grammar {
	const metresPerDegree = 111e3
	points, sizes := []string{}, []string{"0"}
	for range 20 {
		points = append(points, r.point(g))
		sizes = append(sizes, fmt.Sprintf("%.3f", r.reach*metresPerDegree*math.Exp(1-4*g.Float64())))
	}
	return geoRules.with(grammar{"point": strings.Join(points, "|"), "size": strings.Join(sizes, "|")})
}

func checkGeo(p *pair) {
	g := p.generator()
	for _, region := range geoRegions {
		rules, add := region.rules(g), "GEOADD a"
		for i := range 30 + 270*g.IntN(2) {
			add += " " + region.point(g) + " m" + strconv.Itoa(i)
		}
		p.script("DEL a b {t}1\n" + add)
		for range *steps / 50 {
			p.same(rules.derive(g, "GEOADD key flag flag "+region.point(g)+" name "+region.point(g)+" name")...)
			p.derived(g, rules, 24)
		}
		p.sameStoredDistances(rules.derive(g, "GEOSEARCHSTORE d a FROMLONLAT point BYBOX size size m STOREDIST"))
		p.sameStoredDistances(rules.derive(g, "GEORADIUS a point size km COUNT 20 STOREDIST d"))
	}
	checkGeoEdges(p)
}

// checkGeoEdges has the rim of the map, and scores that GEOADD would not give.
func checkGeoEdges(p *pair) {
	p.script(`
		DEL a
		GEOADD a 180 85.05112878 ne -180 -85.05112878 sw 180 0 e -180 0 w 0 85.05112878 n 0 0 o 0 10 up
		ZADD a -1 minus 0.5 half 1e18 large 1e19 larger inf top -inf bottom
		ZRANGE a 0 -1 WITHSCORES
		GEOPOS a ne sw e w n o minus half large larger top bottom
		GEOHASH a ne sw e w n o minus half large larger top bottom
		GEOPOS a
		GEODIST a ne sw
		GEODIST a o up km
		GEODIST a o o
		GEORADIUS a 180 0 100 km
		GEORADIUS a -180 0 100 km
		GEORADIUS a 0 85.05112878 2000 km
		GEORADIUS a 0 0 inf km
		GEORADIUSBYMEMBER a o 0 m WITHDIST
		GEOSEARCH a FROMMEMBER ne BYBOX 50000 50000 km
		GEORADIUSBYMEMBER absent o x y
		GEORADIUS a 0 0 1 m COUNT STORE b
		GEORADIUS a 0 0 1 m STORE STORE
		ZCARD STORE`)
}

// sameStoredDistances runs a command that stores in d. Go's sines and C's round apart,
// so distances need only agree to well under a millimetre.
func (p *pair) sameStoredDistances(store []string) {
	p.t.Helper()
	p.same(store...)
	args := []string{"ZRANGE", "d", "0", "-1", "WITHSCORES"}
	want, got := p.oracle.do(args...), p.node().do(args...)
	alike := func(a, b float64) bool { return math.Abs(a-b) <= 1e-12*a }
	p.expect(maps.EqualFunc(zsetScoresIn(want), zsetScoresIn(got), alike), got, args...)
}
