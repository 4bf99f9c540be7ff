package differential

func checkPubSub(*pair) {}
