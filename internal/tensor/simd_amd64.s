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

// MIX stores at out the bytes of X0, X1 and X2 that three masks select.
#define MIX(mask0, mask1, mask2, out) \
	VPSHUFB mask0, X0, X3; \
	VPSHUFB mask1, X1, X4; \
	VPSHUFB mask2, X2, X5; \
	VPOR    X4, X3, X3;    \
	VPOR    X5, X3, X3;    \
	VMOVDQU X3, out

// func shuffleAVX(dst, src *[3]*byte, dstStep, srcStep int, masks *[3][3][16]byte, n int)
// n times, it mixes 16 bytes from each source into 16 for each destination.
TEXT ·shuffleAVX(SB), NOSPLIT, $0-48
	MOVQ    dst+0(FP), AX
	MOVQ    (AX), R8
	MOVQ    8(AX), R9
	MOVQ    16(AX), R10
	MOVQ    src+8(FP), AX
	MOVQ    (AX), R11
	MOVQ    8(AX), R12
	MOVQ    16(AX), R13
	MOVQ    masks+32(FP), AX
	VMOVDQU (AX), X6
	VMOVDQU 16(AX), X7
	VMOVDQU 32(AX), X8
	VMOVDQU 48(AX), X9
	VMOVDQU 64(AX), X10
	VMOVDQU 80(AX), X11
	VMOVDQU 96(AX), X12
	VMOVDQU 112(AX), X13
	VMOVDQU 128(AX), X14
	MOVQ    dstStep+16(FP), AX
	MOVQ    srcStep+24(FP), BX
	MOVQ    n+40(FP), CX
	XORQ    DI, DI
	XORQ    SI, SI

loop:
	VMOVDQU (R11)(SI*1), X0
	VMOVDQU (R12)(SI*1), X1
	VMOVDQU (R13)(SI*1), X2
	MIX(X6, X7, X8, (R8)(DI*1))
	MIX(X9, X10, X11, (R9)(DI*1))
	MIX(X12, X13, X14, (R10)(DI*1))
	ADDQ    AX, DI
	ADDQ    BX, SI
	DECQ    CX
	JNZ     loop
	RET

// LOAD fills a vector with four words from the line at SI and four from the
// line four further on, then moves SI to the next line.
#define LOAD(x, y) \
	VMOVDQU     (SI), x;              \
	VINSERTI128 $1, (SI)(BX*4), y, y; \
	ADDQ        BX, SI

// func transposeAVX2(dst, src *uint32, dstStep, srcStep, n int)
// It turns 4 words of each of n source lines into 4 destination lines of n. The
// steps between lines are in bytes, and n is a positive multiple of 8.
TEXT ·transposeAVX2(SB), NOSPLIT, $0-40
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ dstStep+16(FP), AX
	MOVQ srcStep+24(FP), BX
	MOVQ n+32(FP), CX
	LEAQ (AX)(AX*2), DX

loop:
	LOAD(X0, Y0)
	LOAD(X1, Y1)
	LOAD(X2, Y2)
	LOAD(X3, Y3)
	VPUNPCKLDQ  Y1, Y0, Y4
	VPUNPCKHDQ  Y1, Y0, Y5
	VPUNPCKLDQ  Y3, Y2, Y6
	VPUNPCKHDQ  Y3, Y2, Y7
	VPUNPCKLQDQ Y6, Y4, Y0
	VPUNPCKHQDQ Y6, Y4, Y1
	VPUNPCKLQDQ Y7, Y5, Y2
	VPUNPCKHQDQ Y7, Y5, Y3
	VMOVDQU     Y0, (DI)
	VMOVDQU     Y1, (DI)(AX*1)
	VMOVDQU     Y2, (DI)(AX*2)
	VMOVDQU     Y3, (DI)(DX*1)
	LEAQ        (SI)(BX*4), SI
	ADDQ        $32, DI
	SUBQ        $8, CX
	JNZ         loop
	VZEROUPPER
	RET
