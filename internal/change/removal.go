package change

// IsMassRemoval reports whether an index that had so many documents should not lose these unless an operator agrees.
func IsMassRemoval(removals, had int) bool {
	const harmless = 1000
	return removals > harmless && 2*removals > had && had > 0
}
