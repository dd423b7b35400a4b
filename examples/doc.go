// Package examples holds small programs built on tau. Tests run each of them.
package examples
