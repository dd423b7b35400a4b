// Package judges has the vendors' own Go SDKs judge tau's wire formats.
//
// In each test an SDK holds a conversation with [llmtest.Server]: a prompt with
// an image, a reply with thinking and a call, and the call's result. The SDK must
// read the reply as it was scripted, and tau, given the same conversation, must
// send the same JSON to the same path.
//
// It is a module of its own because the SDKs take minutes to compile.
package judges
