package main

import "testing"

func TestCount(t *testing.T) {
	if count(" a  b ") != 2 {
		t.Fail()
	}
}
