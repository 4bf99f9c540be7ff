package command

var bitmapCommands = []*Spec{}
