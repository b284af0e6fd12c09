package store

import (
	"database/sql"
	"encoding/binary"
)

// The layout of the file is that of https://www.sqlite.org/fileformat2.html.
const (
	pageSize       = 4096 // SQLite's default
	pageCountAt    = 28   // in the first page
	freeListAt     = 32
	tableLeaf      = 0x0d // the first byte of a page that holds rows
	leafHeaderSize = 8
)

// A leaf is a page of rows, whatever its table.
type leaf struct{ number, firstKey int64 }

// leavesOf leaves out the free pages, which still hold what was deleted.
func leavesOf(db *sql.Tx) (leaves []leaf) {
	free := freePages(db)
	var (
		number int64
		page   sql.RawBytes
	)
	// After a failure, those so far still help.
	_ = eachRow(db, []any{&number, &page}, func() error {
		if key, ok := firstKey(page); ok && !free[number] {
			leaves = append(leaves, leaf{number, key})
		}
		return nil
	}, "SELECT pgno, data FROM sqlite_dbpage")
	return leaves
}

// freePages follows a chain of pages that each give the next, a count, and so many others.
func freePages(db *sql.Tx) map[int64]bool {
	read := func(number int64) (page []byte) {
		_ = db.QueryRow("SELECT data FROM sqlite_dbpage WHERE pgno = ?", number).Scan(&page) // a missing one ends the chain
		return page
	}
	word := func(page []byte, at int) int64 {
		if at+4 > len(page) {
			return 0
		}
		return int64(binary.BigEndian.Uint32(page[at:]))
	}
	free := map[int64]bool{}
	for number := word(read(1), freeListAt); number != 0 && !free[number]; {
		page := read(number)
		for i := range min(int(word(page, 4)), pageSize/4) {
			free[word(page, 8+4*i)] = true
		}
		free[number], number = true, word(page, 0)
	}
	return free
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
		n = n<<7 | int64(b&0x7f)
		if b < 0x80 {
			return n, p[i+1:]
		}
	}
	return 0, nil
}
