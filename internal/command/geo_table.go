package command

const (
	geoRadiusSyntax  = "radius M|KM|FT|MI"
	geoOrderSyntax   = " [ASC|DESC] [COUNT count [ANY]]"
	geoDetailsSyntax = " [WITHCOORD] [WITHDIST] [WITHHASH]"
	geoStoreSyntax   = " [STORE key|STOREDIST key]"
	geoAreaSyntax    = "FROMMEMBER member|FROMLONLAT longitude latitude BYRADIUS radius unit|BYBOX width height unit"

	geoStoreNote  = "A distance stored by STOREDIST can differ in its last digits."
	geoRadiusNote = "A read without STORE or STOREDIST. " + geoStoreNote
)

var geoCommands = []*Spec{
	{Name: "geoadd", Arity: -5, Keys: oneKey, Kind: Update, Flags: Grows, run: geoAdd,
		Syntax: "key [NX|XX] [CH] longitude latitude member [longitude latitude member ...]", Summary: "Add points to a sorted set, or move them."},
	{Name: "geopos", Arity: -2, Keys: oneKey, Kind: Read, run: geoPos,
		Syntax: "key [member ...]", Summary: "Return the longitude and latitude of members."},
	{Name: "geohash", Arity: -2, Keys: oneKey, Kind: Read, run: geoHash,
		Syntax: "key [member ...]", Summary: "Return the geohashes of members."},
	{Name: "geodist", Arity: -4, Keys: oneKey, Kind: Read, run: geoDist,
		Syntax: "key member1 member2 [M|KM|FT|MI]", Summary: "Return the distance between two members."},
	{Name: "geosearch", Arity: -7, Keys: oneKey, Kind: Read, Flags: Bulky, run: geoQuery{form: geoSearch}.run,
		Syntax: "key " + geoAreaSyntax + geoOrderSyntax + geoDetailsSyntax, Summary: "Return the members in a circle or a box."},
	{Name: "geosearchstore", Arity: -8, Keys: twoKeys, Kind: Update, Flags: Grows, run: geoQuery{form: geoSearchStore}.run,
		Syntax:  "destination source " + geoAreaSyntax + geoOrderSyntax + " [STOREDIST]",
		Summary: "Store the members in a circle or a box.", Note: geoStoreNote},
	{Name: "georadius", Arity: -6, Keys: oneKey, Kind: Update, Flags: Grows | Bulky,
		run: geoQuery{form: geoRadius}.run, kindOf: geoRadius.kindOf, findKeys: geoRadius.findKeys,
		Syntax:  "key longitude latitude " + geoRadiusSyntax + geoOrderSyntax + geoDetailsSyntax + geoStoreSyntax,
		Summary: "Return or store the members near a point.", Note: geoRadiusNote},
	{Name: "georadius_ro", Arity: -6, Keys: oneKey, Kind: Read, Flags: Bulky, run: geoQuery{form: geoRadius, readOnly: true}.run,
		Syntax: "key longitude latitude " + geoRadiusSyntax + geoOrderSyntax + geoDetailsSyntax, Summary: "Return the members near a point."},
	{Name: "georadiusbymember", Arity: -5, Keys: oneKey, Kind: Update, Flags: Grows | Bulky,
		run: geoQuery{form: geoRadiusByMember}.run, kindOf: geoRadiusByMember.kindOf, findKeys: geoRadiusByMember.findKeys,
		Syntax:  "key member " + geoRadiusSyntax + geoOrderSyntax + geoDetailsSyntax + geoStoreSyntax,
		Summary: "Return or store the members near a member.", Note: geoRadiusNote},
	{Name: "georadiusbymember_ro", Arity: -5, Keys: oneKey, Kind: Read, Flags: Bulky, run: geoQuery{form: geoRadiusByMember, readOnly: true}.run,
		Syntax: "key member " + geoRadiusSyntax + geoOrderSyntax + geoDetailsSyntax, Summary: "Return the members near a member."},
}
