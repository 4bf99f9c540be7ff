package network

// TrustAnyone takes the check of the peer's key out of what WithSecret returned.
func TrustAnyone(n Network) Network {
	n.(secured).config.VerifyConnection = nil
	return n
}
