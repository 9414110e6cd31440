package record

import "encoding/binary"

// Fields reads the varints and counted byte strings that the broker's smaller formats are made of.
// After it runs out of data it yields zeros, and Bad is true.
type Fields struct {
	Rest []byte
	Bad  bool
}

// Uint reads an unsigned varint.
func (f *Fields) Uint() uint64 {
	value, n := binary.Uvarint(f.Rest)
	if n <= 0 {
		f.Rest, f.Bad = nil, true
		return 0
	}
	f.Rest = f.Rest[n:]
	return value
}

// Int reads an unsigned varint that holds an offset, a position or a time.
func (f *Fields) Int() int64 { return int64(f.Uint()) }

// Count reads the number of items that follow, each of which takes a byte at least.
func (f *Fields) Count() int {
	count := f.Uint()
	if count > uint64(len(f.Rest)) {
		f.Rest, f.Bad = nil, true
		return 0
	}
	return int(count)
}

// Bytes reads a length and that many bytes, without copying them.
func (f *Fields) Bytes() []byte {
	length := f.Count()
	value := f.Rest[:length:length]
	f.Rest = f.Rest[length:]
	return value
}

// AppendInts appends each value as an unsigned varint.
func AppendInts[T int | int64 | uint64](dst []byte, values ...T) []byte {
	for _, value := range values {
		dst = binary.AppendUvarint(dst, uint64(value))
	}
	return dst
}

// AppendBytes appends a length and that many bytes.
func AppendBytes[T string | []byte](dst []byte, value T) []byte {
	return append(AppendInts(dst, len(value)), value...)
}

// Unseal checks a file that starts with three letters and a version, as in magic, and ends with its checksum.
// It returns what lies between. The version is read first, since a newer format may end differently.
func Unseal(name, magic string, data []byte) ([]byte, error) {
	if len(data) < 8 || string(data[:3]) != magic[:3] {
		return nil, Damaged("the %s is not recognisable", name)
	}
	if data[3] > magic[3] {
		return nil, Newer(name, data[3], magic[3])
	}
	end := len(data) - 4
	if Checksum(0, data[:end]) != le.Uint32(data[end:]) {
		return nil, Damaged("the %s fails its checksum", name)
	}
	return data[4:end], nil
}
