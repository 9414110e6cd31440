// Package store keeps the monitor's files: the moment at which search was last caught up, and a day of history and outages.
// Each has a fixed size. None is synced: losing a write only makes lag read higher or leaves a gap in a chart.
package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
)

const (
	formatVersion = 1
	magicBytes    = 8
	checksumBytes = 4
	headerBytes   = magicBytes + 4 + checksumBytes
)

// A slotFile is a header and a fixed number of records, each followed by its checksum. A nil one stores nothing.
type slotFile struct {
	file      *os.File
	slotBytes int
}

// openSlots returns the file and its intact records. A file that is not in this format is started afresh.
func openSlots[Record any](path, magic string, slots int) (*slotFile, []Record, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, nil, err
	}
	f := &slotFile{file: file, slotBytes: binary.Size(new(Record)) + checksumBytes}
	body, err := f.load(magic, slots)
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	var records []Record
	for ; len(body) > 0; body = body[f.slotBytes:] {
		data, sum := body[:f.slotBytes-checksumBytes], binary.LittleEndian.Uint32(body[f.slotBytes-checksumBytes:])
		if crc32.ChecksumIEEE(data) != sum {
			continue
		}
		var record Record
		if _, err := binary.Decode(data, binary.LittleEndian, &record); err == nil {
			records = append(records, record)
		}
	}
	return f, records, nil
}

// header has a checksum of its own, so that a damaged version is not taken for a newer one.
func header(magic string, version uint32) []byte {
	start := binary.LittleEndian.AppendUint32([]byte(magic), version)
	return binary.LittleEndian.AppendUint32(start, crc32.ChecksumIEEE(start))
}

func (f *slotFile) load(magic string, slots int) ([]byte, error) {
	content := make([]byte, headerBytes+slots*f.slotBytes)
	n, err := f.file.ReadAt(content, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	version := binary.LittleEndian.Uint32(content[magicBytes:])
	ours := bytes.HasPrefix(content, header(magic, version))
	if ours && version > formatVersion {
		return nil, fmt.Errorf("%s has format version %d and this Tailrace reads up to %d: upgrade Tailrace or delete the file",
			f.file.Name(), version, formatVersion)
	}
	if ours && version == formatVersion && n == len(content) {
		return content[headerBytes:], nil
	}
	// Writing every block now means that later writes need no new space on a full disk.
	clear(content)
	copy(content, header(magic, formatVersion))
	if _, err := f.file.WriteAt(content, 0); err != nil {
		return nil, err
	}
	return nil, f.file.Truncate(int64(len(content)))
}

func (f *slotFile) write(slot int, record any) error {
	if f == nil {
		return nil
	}
	data, err := binary.Append(nil, binary.LittleEndian, record)
	if err != nil {
		return err
	}
	data = binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
	_, err = f.file.WriteAt(data, int64(headerBytes+slot*f.slotBytes))
	return err
}

func (f *slotFile) close() error {
	if f == nil {
		return nil
	}
	return f.file.Close()
}
