package diagnose

import "strings"

// loopNotes adds to notes the background loops that fail, unless an outage explains them or their error is shown already.
func (f *Facts) loopNotes(sentence string, notes []string) []string {
	if len(f.outages()) > 0 {
		return notes
	}
	for _, loop := range f.Loops {
		shown := strings.ToLower(sentence + strings.Join(notes, " "))
		if len(notes) < maxNotes && !strings.Contains(shown, strings.ToLower(gist(loop.Problem))) {
			notes = append(notes, whole(fails(loop.Name+" fails", loop.Problem, "")))
		}
	}
	return notes
}
