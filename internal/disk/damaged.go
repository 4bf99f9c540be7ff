package disk

import "fmt"

// Damaged returns the error for a file that cannot be used. It names the way out.
func Damaged(path string, cause error) error {
	return fmt.Errorf("%s is damaged (%w): move the data directory away and start the node again "+
		"under the same name, and it refills from its replicas", path, cause)
}
