package main

import "testing"

func TestSimilar(t *testing.T) { runScripts(t, "similar", nil) }
