package plan

import (
	"slices"
	"strconv"
	"strings"
)

// shortestRange is how many consecutive integers are worth a range. MySQL descends its index once for a range, and once
// for each value of a list, but planning a range costs it several descents.
const shortestRange = 8

// anyInteger gives the condition that a column has one of these integer literals, with each run of them as a range.
func anyInteger(name string, literals []string) string {
	var listed, conditions []string
	numbers := make([]int64, 0, len(literals))
	for _, literal := range literals {
		if number, err := strconv.ParseInt(literal, 10, 64); err == nil {
			numbers = append(numbers, number)
		} else { // it is NULL, or in the upper half of BIGINT UNSIGNED
			listed = append(listed, literal)
		}
	}
	slices.Sort(numbers)
	for numbers = slices.Compact(numbers); len(numbers) > 0; {
		run := 1
		for run < len(numbers) && numbers[run] == numbers[run-1]+1 {
			run++
		}
		if run >= shortestRange {
			conditions = append(conditions, name+" BETWEEN "+strconv.FormatInt(numbers[0], 10)+" AND "+strconv.FormatInt(numbers[run-1], 10))
		}
		for i := 0; i < run && run < shortestRange; i++ {
			listed = append(listed, strconv.FormatInt(numbers[i], 10))
		}
		numbers = numbers[run:]
	}
	if len(listed) > 0 {
		conditions = append(conditions, name+" IN ("+strings.Join(listed, ",")+")")
	}
	if len(conditions) == 1 {
		return conditions[0]
	}
	return "(" + strings.Join(conditions, " OR ") + ")"
}
