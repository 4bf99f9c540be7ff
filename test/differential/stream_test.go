package differential

func checkStreams(*pair) {}
