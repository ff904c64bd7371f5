// This file is appended to package testing for one run. overlay.py puts in the calls to its functions.
//
// Each test binary logs events, one on a line, with tabs between the fields. events.py reads them.
// The hooks share no state and hide their writes from the race detector, so that it finds the same races.

package testing

import (
	"fmt"
	"internal/race"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

const (
	kcojitVariable  = "KCOJIT_GO_RUN"
	kcojitMaxFrames = 200
)

var kcojitLog, kcojitRun, kcojitFolder = kcojitOpen()

// These do nothing unless lines.go replaces them.
var (
	kcojitFlush     = func() {}
	kcojitFlushSoon = func() {}
)

// kcojitOpen returns the log, the folder of this run's files, and the folder of the tested package.
func kcojitOpen() (*os.File, string, string) {
	run := os.Getenv(kcojitVariable)
	if run == "" {
		return nil, "", ""
	}
	// A test may start its own binary again, and what runs there is no test of the suite.
	os.Unsetenv(kcojitVariable)
	folder, _ := os.Getwd()
	log, err := os.CreateTemp(run, "events-")
	if err != nil {
		return nil, "", ""
	}
	log.WriteString("package\t" + folder + "\n")
	return log, run, folder
}

func kcojitWrite(fields ...string) {
	if kcojitLog == nil {
		return
	}
	line := strings.Join(fields, "\t") + "\n"
	race.Disable()
	kcojitLog.WriteString(line)
	race.Enable()
}

// kcojitEvent logs an event of a test. The root's address tells apart the suites that tests run themselves.
func kcojitEvent(kind string, c *common, fields ...string) {
	root := c
	for root.parent != nil {
		root = root.parent
	}
	suite := strconv.FormatUint(uint64(reflect.ValueOf(root).Pointer()), 16)
	kcojitWrite(append([]string{kind, suite, c.name}, fields...)...)
}

// kcojitIsTest is false for the root, and for the copy of a test that package synctest makes.
func kcojitIsTest(c *common) bool {
	return c.parent != nil && c.name != c.parent.name
}

func kcojitStart(c *common, function any) {
	if kcojitIsTest(c) {
		kcojitFlush()
		kcojitEvent("start", c, c.parent.name, kcojitPlace(function))
		kcojitFlushSoon()
	}
}

// kcojitMark logs that a test pauses or resumes.
func kcojitMark(kind string, c *common) {
	if kcojitIsTest(c) {
		kcojitFlush()
		kcojitEvent(kind, c)
	}
}

func kcojitEnd(c *common) {
	if !kcojitIsTest(c) {
		return
	}
	outcome := "passed"
	if c.Failed() {
		outcome = "failed"
	} else if c.Skipped() {
		outcome = "skipped"
	}
	kcojitFlush()
	kcojitEvent("end", c, outcome, strconv.FormatInt(int64(c.duration), 10))
}

func kcojitFail(c *common) {
	if c.parent != nil {
		kcojitEvent("fail", c, kcojitStack()...)
	}
}

func kcojitPanic(c *common, value any) {
	kcojitFlush()
	kcojitEvent("panic", c, append([]string{fmt.Sprintf("%T", value)}, kcojitStack()...)...)
}

func kcojitTimeout() {
	kcojitFlush()
	kcojitWrite("timeout")
}

func kcojitExample(example InternalExample) bool {
	c := &common{name: example.Name, parent: &common{}}
	function := example.F
	kcojitStart(c, function)
	example.F = func() {
		returned := false
		defer func() {
			if !returned {
				kcojitPanic(c, nil)
			}
		}()
		function()
		returned = true
	}
	start := highPrecisionTimeNow()
	c.failed = !runExample(example)
	c.duration = highPrecisionTimeSince(start)
	kcojitEnd(c)
	return !c.failed
}

// kcojitPlace returns the file and the line where a function starts.
func kcojitPlace(function any) string {
	found := runtime.FuncForPC(reflect.ValueOf(function).Pointer())
	if found == nil {
		return ":0"
	}
	file, line := found.FileLine(found.Entry())
	return file + ":" + strconv.Itoa(line)
}

// kcojitStack returns two fields for each frame above the hook, from the innermost: function and place.
func kcojitStack() []string {
	counters := make([]uintptr, kcojitMaxFrames)
	frames := runtime.CallersFrames(counters[:runtime.Callers(3, counters)])
	var fields []string
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		fields = append(fields, frame.Function, frame.File+":"+strconv.Itoa(frame.Line))
	}
	return fields
}

// kcojitSelect keeps the selected tests, in the selection's order. The command's own filters still apply.
//
// The selection's first line is its mode. Each other line has a package's folder and a test's name or a star.
func kcojitSelect(m *M) {
	if kcojitLog == nil {
		return
	}
	text, err := os.ReadFile(kcojitRun + "/selection")
	if err != nil {
		return
	}
	lines := strings.Split(string(text), "\n")
	here, _ := os.Stat(kcojitFolder)
	places := map[string]int{}
	for place, line := range lines[1:] {
		folder, name, _ := strings.Cut(line, "\t")
		if other, err := os.Stat(folder); err == nil && os.SameFile(here, other) {
			places[name] = place - len(lines) // The others have zero, and so come last.
		}
	}
	keepsOthers := lines[0] == "first" || places["*"] != 0
	m.tests = kcojitKeep(m.tests, places, keepsOthers)
	m.fuzzTargets = kcojitKeep(m.fuzzTargets, places, keepsOthers)
	m.examples = kcojitKeep(m.examples, places, keepsOthers)
	m.benchmarks = nil
}

func kcojitKeep[Test any](tests []Test, places map[string]int, keepsOthers bool) []Test {
	place := func(test Test) int {
		return places[reflect.ValueOf(test).FieldByName("Name").String()]
	}
	var kept []Test
	for _, test := range tests {
		if keepsOthers || place(test) != 0 {
			kept = append(kept, test)
		}
	}
	slices.SortStableFunc(kept, func(a, b Test) int { return place(a) - place(b) })
	return kept
}
