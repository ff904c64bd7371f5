"""The runner for `go test`. It imports only the standard library.

`runner` puts `shim` on the path under the name `go`. The shim builds the tests with a patched copy of package
`testing`, which logs events. After the run, `results` turns the events and Go's output into a trace.
"""
