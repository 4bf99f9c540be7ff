package command

var pubSubCommands []*Spec
