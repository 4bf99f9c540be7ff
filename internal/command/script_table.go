package command

var scriptCommands []*Spec
