package video

import (
	"bufio"
	"io"
	"os"
)

// Recorders write MPEG-TS in parts, and users join those with cat. Each packet has
// a counter, which starts again in every part, so ffmpeg takes a join for lost
// packets and calls the last frame before it corrupt. This file tells the two apart.

const (
	tsPacket = 188 // bytes; Blu-ray and AVCHD files put 4 more before each
	tsSync   = 0x47
)

// tsPacketSize returns the distance between the packets of an MPEG-TS file, or 0
// if the file is something else.
func tsPacketSize(path string) int {
	file, err := os.Open(path)
	if err != nil {
		return 0
	}
	defer file.Close()
	start := make([]byte, 3*(tsPacket+4))
	if _, err := io.ReadFull(file, start); err != nil {
		return 0
	}
	for _, size := range []int{tsPacket, tsPacket + 4} {
		if at := size - tsPacket; start[at] == tsSync && start[at+size] == tsSync && start[at+2*size] == tsSync {
			return size
		}
	}
	return 0
}

// endsWithinPacket says whether the file's last packet has begun and is not whole.
func endsWithinPacket(path string, packetSize int) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return false
	}
	lastPacket := info.Size() - info.Size()%int64(packetSize)
	var first [1]byte
	_, err = file.ReadAt(first[:], lastPacket+int64(packetSize-tsPacket))
	return err == nil && first[0] == tsSync
}

// tsTrack is what is known of the packets with one id.
type tsTrack struct {
	video     bool
	counter   byte
	tableSeen int // the number of program tables before its last packet
}

// onlyJoins says whether the counter of the file's video jumps only where a new part
// begins: at the start of a frame that is marked as a key frame, or that directly
// follows a program table.
func onlyJoins(path string, packetSize int) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	packets, buffer := bufio.NewReaderSize(file, 1<<20), make([]byte, packetSize)
	tracks, tables := make([]tsTrack, 1<<13), 0
	for {
		if _, err := io.ReadFull(packets, buffer); err != nil {
			return err == io.EOF
		}
		p := buffer[packetSize-tsPacket:]
		if p[0] != tsSync || p[1]&0x80 != 0 { // the second is the receiver's mark of an error
			return false
		}
		id, counter := int(p[1]&0x1f)<<8|int(p[2]), p[3]&0x0f
		startsFrame, hasOptions, hasPayload := p[1]&0x40 != 0, p[3]&0x20 != 0, p[3]&0x10 != 0
		if id == 0 {
			tables++
		}
		if !hasPayload {
			continue
		}
		payload, keyFrame := p[4:], false
		if hasOptions {
			payload = p[min(5+int(p[4]), tsPacket):]
			keyFrame = p[4] > 0 && p[5]&0x40 != 0
		}
		track := &tracks[id]
		jumps := track.video && counter != (track.counter+1)&0x0f && counter != track.counter
		if newPart := startsFrame && (keyFrame || tables > track.tableSeen); jumps && !newPart {
			return false
		}
		if startsFrame && len(payload) > 3 && string(payload[:3]) == "\x00\x00\x01" && payload[3]&0xf0 == 0xe0 {
			track.video = true
		}
		track.counter, track.tableSeen = counter, tables
	}
}
