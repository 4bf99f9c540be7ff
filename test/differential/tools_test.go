package differential

func checkTools(*pair) {}
