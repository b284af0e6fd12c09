package workload

import (
	"slices"
	"strings"

	"asiai-proxy/bench/plan"
)

// rewordings gives, for phrases of the standard prompts, others of much the same length. Within a prompt
// their counts have no common factor, so that consecutive seeds go through every combination.
var rewordings = map[string][]string{
	"a least-recently-used cache whose entries can expire": {
		"a least-recently-used cache whose entries can expire", "a hash table with open addressing and tombstones",
		"a skip list that maps sorted keys to values", "a ring buffer of readings that have timestamps",
		"a least-frequently-used cache that ages its counts", "a sparse matrix that is stored row by row",
		"a prefix tree that maps words to their meanings", "a two-level store that spills old items to disk",
		"a cuckoo hash table with a small overflow area", "a priority queue whose items can change rank",
		"a grid of game tiles that loads chunks on demand",
	},
	"write a unit test for each method": {
		"write a unit test for each method", "write a doctest for each method", "show how to call each method", "write a benchmark for each method",
		"state the cost of each method", "list the edge cases of each method", "write a property test for each method",
	},
	"Lyon":  {"Lyon", "Paris", "Nantes", "Lille", "Geneva", "Basel", "Nice", "Dijon", "Bern", "Metz", "Reims"},
	"3 May": {"3 May", "9 June", "14 July", "21 March", "6 April", "17 August", "25 October"},
	"Turin, Milan, Zurich and Munich": {
		"Turin, Milan, Zurich and Munich", "Ghent, Leiden, Bremen and Berlin", "Vienna, Prague, Dresden and Leipzig",
		"Genoa, Pisa, Rome and Naples", "Girona, Madrid, Seville and Porto",
	},
	"90 kg":    {"90 kg", "72 kg", "78 kg", "84 kg", "96 kg", "102 kg", "108 kg", "81 kg", "87 kg", "93 kg", "99 kg"},
	"40 oven":  {"40 oven", "44 oven", "48 oven", "52 oven", "56 oven", "46 oven", "50 oven"},
	"30 euros": {"30 euros", "28 euros", "35 euros", "38 euros", "42 euros"},
	"a list of folders": {
		"a list of folders", "a mail server's spool", "several Git repositories", "a family's photo library", "three PostgreSQL databases",
		"a set of Docker volumes", "a wiki and its uploads", "a lab's sensor logs", "every home folder", "a shop's invoices", "a music collection",
	},
	"a second disk": {"a second disk", "a USB drive", "an NFS share", "a host over SSH", "a ZFS pool", "a Samba share", "an encrypted volume"},
}

// Reword gives a standard prompt another subject, since an engine that remembers its replies is far faster the second time.
// A user's prompt stays as it is.
func Reword(prompt string, seed uint64) string {
	if !slices.ContainsFunc(plan.StandardPrompts(), func(p plan.Prompt) bool { return p.Text == prompt }) {
		return prompt
	}
	for phrase, others := range rewordings {
		prompt = strings.Replace(prompt, phrase, others[seed%uint64(len(others))], 1)
	}
	return prompt
}
