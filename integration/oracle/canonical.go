package oracle

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
)

// Canonical respells JSON so that two values are equal exactly when their texts are.
// Numbers keep every digit: none passes through a float.
func Canonical(value []byte) (string, error) {
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	var decoded any
	if err := decoder.Decode(&decoded); err != nil {
		return "", err
	}
	text, err := json.Marshal(respell(decoded))
	return string(text), err
}

func respell(value any) any {
	switch value := value.(type) {
	case json.Number:
		return exactNumber(string(value))
	case []any:
		for i := range value {
			value[i] = respell(value[i])
		}
	case map[string]any:
		for name := range value {
			value[name] = respell(value[name])
		}
	}
	return value
}

// exactNumber spells a decimal number without needless zeros, and with an exponent only if it is far from 1.
func exactNumber(text string) json.Number {
	const plainDigits = 70
	text, negative := strings.CutPrefix(strings.ToLower(text), "-")
	mantissa, power, _ := strings.Cut(text, "e")
	exponent, _ := strconv.Atoi(power)
	whole, fraction, _ := strings.Cut(mantissa, ".")
	padded := strings.TrimLeft(whole+fraction, "0")
	digits := strings.TrimRight(padded, "0")
	exponent += len(padded) - len(digits) - len(fraction)
	switch point := len(digits) + exponent; {
	case digits == "":
		return "0"
	case exponent > plainDigits || exponent < -plainDigits:
		digits += "e" + strconv.Itoa(exponent)
	case exponent >= 0:
		digits += strings.Repeat("0", exponent)
	case point > 0:
		digits = digits[:point] + "." + digits[point:]
	default:
		digits = "0." + strings.Repeat("0", -point) + digits
	}
	if negative {
		digits = "-" + digits
	}
	return json.Number(digits)
}
