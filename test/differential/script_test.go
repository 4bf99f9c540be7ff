package differential

func checkScripts(*pair) {}
