// This file is appended to package testing after events.go, if the run records lines.
//
// It logs which of Go's coverage counters have changed since it last looked, and never writes to them.

package testing

import (
	"fmt"
	"internal/coverage"
	"internal/coverage/cfile"
	"internal/coverage/decodemeta"
	"internal/coverage/rtcov"
	"internal/runtime/exithook"
	"os"
	"strconv"
	"sync"
	"time"
	"unsafe"
)

const kcojitFlushInterval = time.Second

var kcojitCounters struct {
	sync.Mutex
	live      []uint32 // For each function that has run, a header and then a counter for each block.
	previous  []uint32
	functions map[int]*coverage.FuncDesc // By the index of the header.
	packages  map[uint32]*decodemeta.CoverageMetaDataDecoder
}

//go:linkname kcojitCounterList internal/coverage/cfile.getCovCounterList
func kcojitCounterList() []rtcov.CovCounterBlob

func init() {
	// The user asked for no coverage, so the binary must neither write any nor warn that it cannot.
	cfile.MarkProfileEmitted(true)
	if kcojitLog == nil {
		return
	}
	os.Unsetenv("GOCOVERDIR")
	list := kcojitCounterList()
	if len(list) == 0 {
		return
	}
	kcojitCounters.live = unsafe.Slice(list[0].Counters, list[0].Len)
	kcojitCounters.previous = make([]uint32, list[0].Len)
	kcojitCounters.functions = map[int]*coverage.FuncDesc{}
	kcojitCounters.packages = map[uint32]*decodemeta.CoverageMetaDataDecoder{}
	kcojitFlush = func() { kcojitLogHits() }
	exithook.Add(exithook.Hook{F: kcojitFlush, RunOnFailure: true})

	// A timer saves the lines of a test that hangs until it is killed. Leak checks would see a goroutine.
	var timer *time.Timer
	kcojitFlushSoon = func() { timer.Reset(kcojitFlushInterval) }
	timer = time.AfterFunc(time.Hour, func() {
		// Without a time limit, Go reports a deadlock only once no timer is left.
		if kcojitLogHits() || *timeout > 0 {
			kcojitFlushSoon()
		}
	})
	timer.Stop()
}

// kcojitLogHits logs the blocks that ran since the last call, and returns whether there were any.
//
//go:norace
func kcojitLogHits() bool {
	kcojitCounters.Lock()
	defer kcojitCounters.Unlock()
	live, previous := kcojitCounters.live, kcojitCounters.previous
	hits := []string{"hits"}
	for header := 0; header < len(live); header++ {
		if live[header] == 0 {
			continue
		}
		first := header + coverage.FirstCtrOffset
		end := min(first+int(live[header+coverage.NumCtrsOffset]), len(live))
		for index := first; index < end; index++ {
			count := live[index]
			if count == previous[index] {
				continue
			}
			if previous[index] == 0 && !kcojitLogBlock(header, index) {
				break
			}
			previous[index] = count
			hits = append(hits, strconv.Itoa(index))
		}
		header = end - 1
	}
	if len(hits) > 1 {
		kcojitWrite(hits...)
	}
	return len(hits) > 1
}

// kcojitLogBlock logs where a counter's block is in the source, and returns whether that is known.
func kcojitLogBlock(header, index int) bool {
	function := kcojitCounters.functions[header]
	if function == nil {
		function = kcojitFunction(header)
		kcojitCounters.functions[header] = function
	}
	number := index - header - coverage.FirstCtrOffset
	if function == nil || number >= len(function.Units) {
		return false
	}
	unit := function.Units[number]
	span := fmt.Sprint(unit.StLine, unit.StCol, unit.EnLine, unit.EnCol)
	kcojitWrite("block", strconv.Itoa(index), function.Srcfile, span)
	return true
}

// kcojitFunction returns nil for a header that another goroutine is still writing.
//
//go:norace
func kcojitFunction(header int) *coverage.FuncDesc {
	words := kcojitCounters.live[header:]
	slot := words[coverage.PkgIdOffset] - 1
	if slot >= uint32(len(rtcov.Meta.List)) {
		return nil
	}
	decoder := kcojitCounters.packages[slot]
	if decoder == nil {
		blob := rtcov.Meta.List[slot]
		decoder, _ = decodemeta.NewCoverageMetaDataDecoder(unsafe.Slice(blob.P, blob.Len), true)
		kcojitCounters.packages[slot] = decoder
	}
	function := new(coverage.FuncDesc)
	if decoder == nil || decoder.ReadFunc(words[coverage.FuncIdOffset], function) != nil {
		return nil
	}
	if len(function.Units) != int(words[coverage.NumCtrsOffset]) {
		return nil
	}
	return function
}
