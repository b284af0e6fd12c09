package store

import (
	"database/sql"
	"encoding/binary"
	"slices"
)

// SQLite stops at a bad page, and can only be asked to go on from a key. The pages themselves tell
// which keys there are. Their layout is section 1.6 of https://www.sqlite.org/fileformat2.html.

const (
	tableLeaf      = 0x0d // the first byte of a page that holds rows
	leafHeaderSize = 8
)

// firstKeysOfPages returns, in order, the key at which each page of rows begins, whatever its table.
func firstKeysOfPages(db *sql.Tx) (keys []int64) {
	pages, err := db.Query("SELECT data FROM sqlite_dbpage")
	if err != nil {
		return nil
	}
	defer pages.Close()
	var page sql.RawBytes
	for pages.Next() && pages.Scan(&page) == nil {
		if key, ok := firstKey(page); ok {
			keys = append(keys, key)
		}
	}
	_ = pages.Err() // the keys so far still help
	slices.Sort(keys)
	return keys
}

func firstKey(page []byte) (key int64, ok bool) {
	if len(page) < leafHeaderSize+2 || page[0] != tableLeaf {
		return 0, false
	}
	cell := page[min(int(binary.BigEndian.Uint16(page[leafHeaderSize:])), len(page)):]
	_, afterLength := varint(cell)
	key, _ = varint(afterLength)
	return key, key > 0
}

// varint reads SQLite's kind: seven bits a byte, the highest first, and all eight of a ninth.
func varint(p []byte) (n int64, rest []byte) {
	for i, b := range p {
		if i == 8 {
			return n<<8 | int64(b), p[i+1:]
		}
		if n = n<<7 | int64(b&0x7f); b < 0x80 {
			return n, p[i+1:]
		}
	}
	return 0, nil
}
