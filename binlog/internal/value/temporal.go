package value

import "strconv"

// maxScale is the most digits of a second's fraction.
const maxScale = 6

const zeroDate = "0000-00-00"

// A moment is a date, a time of day or both, as stored: it may be zero or impossible.
type moment struct {
	year, month, day            uint32
	hour, minute, second, micro uint32
	negative                    bool // of a TIME
}

func appendTemporal(dst, raw []byte, code byte, scale int, as form) ([]byte, error) {
	var m moment
	switch code {
	case typeDate:
		n := uint32(littleEndian(raw))
		m = moment{year: n >> 9, month: n >> 5 & 15, day: n & 31}
	case typeDateTime:
		m.setDateTime(bigEndian(raw[:5]) - 1<<39)
		m.micro = microseconds(bigEndian(raw[5:]), len(raw)-5)
	case typeTimestamp:
		m.setUnix(uint32(bigEndian(raw[:4])), microseconds(bigEndian(raw[4:]), len(raw)-4))
	case typeTime:
		// The whole value, fraction too, is one signed number with an offset.
		n := m.takeSign(int64(bigEndian(raw)) - 1<<(8*len(raw)-1))
		fractionBits := 8 * (len(raw) - 3)
		m.setClock(n >> fractionBits)
		m.micro = microseconds(n&(1<<fractionBits-1), len(raw)-3)
	default:
		m.setOldFormat(raw, code, scale)
	}
	if m.year > 9999 || m.minute > 59 || m.second > 59 || m.micro > 999999 {
		return nil, errMalformed
	}
	if code == typeTime || code == typeOldTime {
		return as.quote(m.appendClock(as.quote(dst), scale)), nil
	}
	if as == asJSON && !isRealDate(m.year, m.month, m.day) {
		return append(dst, "null"...), nil
	}
	dst = m.appendDate(as.quote(dst))
	if code != typeDate {
		dst = m.appendClock(append(dst, 'T'), scale)
	}
	if code == typeTimestamp || code == typeOldTimestamp {
		dst = append(dst, 'Z')
	}
	return as.quote(dst), nil
}

// microseconds scales a fraction that is stored with two digits in each of size bytes.
func microseconds(fraction uint64, size int) uint32 {
	return uint32(fraction * powersOfTen[maxScale-2*size])
}

func (m *moment) takeSign(n int64) uint64 {
	m.negative = n < 0
	if m.negative {
		return uint64(-n)
	}
	return uint64(n)
}

func (m *moment) setClock(packed uint64) {
	m.hour, m.minute, m.second = uint32(packed>>12&1023), uint32(packed>>6&63), uint32(packed&63)
}

func (m *moment) setDateTime(packed uint64) {
	months := uint32(packed >> 22)
	m.year, m.month, m.day = months/13, months%13, uint32(packed>>17&31)
	m.setClock(packed & (1<<17 - 1))
}

// setUnix finds the date in UTC. It counts years from March, which puts the leap day last.
func (m *moment) setUnix(seconds, micro uint32) {
	if seconds == 0 && micro == 0 {
		return
	}
	const daysBefore1970, daysIn400Years = 719468, 146097
	m.hour, m.minute, m.second, m.micro = seconds/3600%24, seconds/60%60, seconds%60, micro
	days := seconds/86400 + daysBefore1970
	era, dayOfEra := days/daysIn400Years, days%daysIn400Years
	yearOfEra := (dayOfEra - dayOfEra/1460 + dayOfEra/36524 - dayOfEra/146096) / 365
	dayOfYear := dayOfEra - (365*yearOfEra + yearOfEra/4 - yearOfEra/100)
	month := (5*dayOfYear + 2) / 153
	m.year, m.month, m.day = 400*era+yearOfEra, month+3, dayOfYear-(153*month+2)/5+1
	if m.month > 12 {
		m.year, m.month = m.year+1, m.month-12
	}
}

// setOldFormat reads what MariaDB writes for tables made without mysql56_temporal_format.
func (m *moment) setOldFormat(raw []byte, code byte, scale int) {
	unit := powersOfTen[maxScale-scale]
	var n uint64
	cut := func(base uint64) uint32 {
		part := n % base
		n /= base
		return uint32(part)
	}
	switch {
	case code == typeOldTimestamp && scale == 0:
		m.setUnix(uint32(littleEndian(raw)), 0)
	case code == typeOldTimestamp:
		m.setUnix(uint32(bigEndian(raw[:4])), uint32(bigEndian(raw[4:])*unit))
	case code == typeOldDateTime && scale == 0:
		n = littleEndian(raw)
		m.second, m.minute, m.hour, m.day, m.month, m.year = cut(100), cut(100), cut(100), cut(100), cut(100), cut(1e6)
	case code == typeOldDateTime:
		n = bigEndian(raw) * unit
		m.micro, m.second, m.minute, m.hour, m.day, m.month, m.year = cut(1e6), cut(60), cut(60), cut(24), cut(32), cut(13), cut(1e6)
	case scale == 0:
		n = m.takeSign(signExtend(littleEndian(raw), 3))
		m.second, m.minute, m.hour = cut(100), cut(100), cut(1000)
	default:
		const offset = 839 * 3600 * 1e6
		n = m.takeSign(int64(bigEndian(raw)*unit) - offset)
		m.micro, m.second, m.minute, m.hour = cut(1e6), cut(60), cut(60), cut(1000)
	}
}

func isRealDate(year, month, day uint32) bool {
	if month < 1 || month > 12 || day < 1 {
		return false
	}
	if month == 2 && day == 29 {
		return year%4 == 0 && (year%100 != 0 || year%400 == 0) && year != 0 // to MySQL, year 0 is no leap year
	}
	return day <= uint32("\x1f\x1c\x1f\x1e\x1f\x1e\x1f\x1f\x1e\x1f\x1e\x1f"[month-1])
}

func tens(n uint32) byte { return '0' + byte(n/10%10) }
func ones(n uint32) byte { return '0' + byte(n%10) }

func (m *moment) appendDate(dst []byte) []byte {
	century := m.year / 100
	return append(dst, tens(century), ones(century), tens(m.year), ones(m.year), '-', tens(m.month), ones(m.month), '-', tens(m.day), ones(m.day))
}

func (m *moment) appendClock(dst []byte, scale int) []byte {
	if m.negative {
		dst = append(dst, '-')
	}
	if m.hour > 99 {
		dst = strconv.AppendUint(dst, uint64(m.hour/100), 10)
	}
	dst = append(dst, tens(m.hour), ones(m.hour), ':', tens(m.minute), ones(m.minute), ':', tens(m.second), ones(m.second))
	if scale == 0 {
		return dst
	}
	dst = appendDigits(append(dst, '.'), m.micro, maxScale)
	return dst[:len(dst)-maxScale+scale]
}

// fitsPattern reports whether text is as long as pattern, with a digit for each 0 and its other characters as they are.
func fitsPattern(text []byte, pattern string) bool {
	if len(text) != len(pattern) {
		return false
	}
	for i, b := range text {
		if b != pattern[i] && (pattern[i] != '0' || !isDigit(b)) {
			return false
		}
	}
	return true
}

// isDateText accepts a date as SELECT prints it, alone or with a time of day.
func isDateText(text []byte) bool {
	const full = zeroDate + " 00:00:00.000000"
	n := len(text)
	return (n == len(zeroDate) || n == 19 || n > 20 && n <= len(full)) && fitsPattern(text, full[:n])
}

// isTimeText accepts a TIME as SELECT prints it.
func isTimeText(text []byte) bool {
	const full = "00:00:00.000000"
	if len(text) > 0 && text[0] == '-' {
		text = text[1:]
	}
	if len(text) > 2 && isDigit(text[0]) && isDigit(text[2]) {
		text = text[1:]
	}
	n := len(text)
	return (n == 8 || n > 9 && n <= len(full)) && fitsPattern(text, full[:n])
}

func twoDigits(text []byte) uint32 { return uint32(text[0]-'0')*10 + uint32(text[1]-'0') }

// appendDateText rewrites a DATE, DATETIME or TIMESTAMP as SELECT prints it.
func appendDateText(dst, text []byte, utc bool, as form) ([]byte, error) {
	if !isDateText(text) {
		return nil, errMalformed
	}
	if as == asJSON && !isRealDate(100*twoDigits(text)+twoDigits(text[2:]), twoDigits(text[5:]), twoDigits(text[8:])) {
		return append(dst, "null"...), nil
	}
	dst = append(as.quote(dst), text...)
	if len(text) > len(zeroDate) {
		dst[len(dst)-len(text)+len(zeroDate)] = 'T'
	}
	if utc {
		dst = append(dst, 'Z')
	}
	return as.quote(dst), nil
}
