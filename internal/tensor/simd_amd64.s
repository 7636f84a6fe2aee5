//go:build !purego

#include "textflag.h"

// func halvesToFloatsF16C(dst *float32, src *uint16, n int)
// n is a positive multiple of 8.
TEXT ·halvesToFloatsF16C(SB), NOSPLIT, $0-24
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ n+16(FP), CX

loop:
	VCVTPH2PS (SI), Y0
	VMOVUPS   Y0, (DI)
	ADDQ      $16, SI
	ADDQ      $32, DI
	SUBQ      $8, CX
	JNZ       loop
	VZEROUPPER
	RET

// func floatsToHalvesF16C(dst *uint16, src *float32, n int)
// n is a positive multiple of 8.
TEXT ·floatsToHalvesF16C(SB), NOSPLIT, $0-24
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ n+16(FP), CX

loop:
	VMOVUPS   (SI), Y0
	VCVTPS2PH $0, Y0, (DI) // to the nearest, ties to even
	ADDQ      $32, SI
	ADDQ      $16, DI
	SUBQ      $8, CX
	JNZ       loop
	VZEROUPPER
	RET

// Eight pixels fill three vectors. As 3 and 8 share no factor, a channel's eight
// values all lie in different lanes: channel c of pixel i is in lane (3i+c)%8.
// So one blend of the three vectors collects a channel, and one shuffle sorts it.

// BLEND takes lanes 0, 3, 6 from a, lanes 1, 4, 7 from b and lanes 2, 5 from c.
#define BLEND(a, b, c, out) \
	VPBLENDD $0x92, b, a, out; \
	VPBLENDD $0x24, c, out, out

// ORDER loads the order of a shuffle, a byte for each lane from the right.
#define ORDER(lanes, x, y) \
	MOVQ      $lanes, AX; \
	VMOVQ     AX, x;      \
	VPMOVZXBD x, y

// func interleaveAVX2(pixels, red, green, blue *uint32, n int)
// n is a positive multiple of 8.
TEXT ·interleaveAVX2(SB), NOSPLIT, $0-40
	MOVQ pixels+0(FP), DI
	MOVQ red+8(FP), R8
	MOVQ green+16(FP), R9
	MOVQ blue+24(FP), R10
	MOVQ n+32(FP), CX
	ORDER(0x0502070401060300, X6, Y6)
	ORDER(0x0207040106030005, X7, Y7)
	ORDER(0x0704010603000502, X8, Y8)
	XORQ AX, AX

loop:
	VPERMD  (R8)(AX*4), Y6, Y0
	VPERMD  (R9)(AX*4), Y7, Y1
	VPERMD  (R10)(AX*4), Y8, Y2
	BLEND(Y0, Y1, Y2, Y3)
	BLEND(Y2, Y0, Y1, Y4)
	BLEND(Y1, Y2, Y0, Y5)
	VMOVDQU Y3, (DI)
	VMOVDQU Y4, 32(DI)
	VMOVDQU Y5, 64(DI)
	ADDQ    $96, DI
	ADDQ    $8, AX
	CMPQ    AX, CX
	JB      loop
	VZEROUPPER
	RET

// func deinterleaveAVX2(pixels, red, green, blue *uint32, n int)
// n is a positive multiple of 8.
TEXT ·deinterleaveAVX2(SB), NOSPLIT, $0-40
	MOVQ pixels+0(FP), SI
	MOVQ red+8(FP), R8
	MOVQ green+16(FP), R9
	MOVQ blue+24(FP), R10
	MOVQ n+32(FP), CX
	ORDER(0x0502070401060300, X6, Y6)
	ORDER(0x0603000502070401, X7, Y7)
	ORDER(0x0704010603000502, X8, Y8)
	XORQ AX, AX

loop:
	VMOVDQU (SI), Y0
	VMOVDQU 32(SI), Y1
	VMOVDQU 64(SI), Y2
	BLEND(Y0, Y1, Y2, Y3)
	BLEND(Y2, Y0, Y1, Y4)
	BLEND(Y1, Y2, Y0, Y5)
	VPERMD  Y3, Y6, Y3
	VPERMD  Y4, Y7, Y4
	VPERMD  Y5, Y8, Y5
	VMOVDQU Y3, (R8)(AX*4)
	VMOVDQU Y4, (R9)(AX*4)
	VMOVDQU Y5, (R10)(AX*4)
	ADDQ    $96, SI
	ADDQ    $8, AX
	CMPQ    AX, CX
	JB      loop
	VZEROUPPER
	RET
