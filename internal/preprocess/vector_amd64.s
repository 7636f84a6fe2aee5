#include "textflag.h"

// Spreads the red bytes of 8 pixels over 8 dwords. The low lane holds bytes 0..15
// of the pixels and the high lane bytes 8..23. A byte with its top bit set gives 0.
DATA reds<>+0(SB)/8, $0x8080800380808000
DATA reds<>+8(SB)/8, $0x8080800980808006
DATA reds<>+16(SB)/8, $0x8080800780808004
DATA reds<>+24(SB)/8, $0x8080800d8080800a
GLOBL reds<>(SB), RODATA|NOPTR, $32

// Turns the bytes r0 g0 b0 r1 g1 b1 into the words r0 r1 g0 g1 b0 b1 0 0.
DATA pairs<>+0(SB)/8, $0x8004800180038000
DATA pairs<>+8(SB)/8, $0x8080808080058002
GLOBL pairs<>(SB), RODATA|NOPTR, $16

#define PLANE(shuffle, mean, std, plane) \
	VPSHUFB   shuffle, Y0, Y1 \
	VCVTDQ2PS Y1, Y1          \
	VDIVPS    Y2, Y1, Y1      \
	VSUBPS    mean, Y1, Y1    \
	VDIVPS    std, Y1, Y1     \
	VMOVUPS   Y1, (plane)(AX*4)

// func storePlanesVector(red, green, blue []float32, line []uint8, scale float32, means, stds *[3]float32) int
TEXT ·storePlanesVector(SB), NOSPLIT, $0-128
	MOVQ         red_base+0(FP), R8
	MOVQ         green_base+24(FP), R9
	MOVQ         blue_base+48(FP), R10
	MOVQ         line_base+72(FP), SI
	MOVQ         red_len+8(FP), CX
	ANDQ         $-8, CX
	VBROADCASTSS scale+96(FP), Y2
	MOVQ         means+104(FP), DX
	VBROADCASTSS 0(DX), Y3
	VBROADCASTSS 4(DX), Y4
	VBROADCASTSS 8(DX), Y5
	MOVQ         stds+112(FP), DX
	VBROADCASTSS 0(DX), Y6
	VBROADCASTSS 4(DX), Y7
	VBROADCASTSS 8(DX), Y8
	VMOVDQU      reds<>(SB), Y9
	VPCMPEQD     Y12, Y12, Y12  // -1
	VPSUBD       Y12, Y9, Y10   // greens
	VPSUBD       Y12, Y10, Y11  // blues
	XORQ         AX, AX

loop:
	CMPQ        AX, CX
	JGE         done
	VMOVDQU     (SI), X0
	VINSERTI128 $1, 8(SI), Y0, Y0
	PLANE(Y9, Y3, Y6, R8)
	PLANE(Y10, Y4, Y7, R9)
	PLANE(Y11, Y5, Y8, R10)
	ADDQ        $24, SI
	ADDQ        $8, AX
	JMP         loop

done:
	VZEROUPPER
	MOVQ AX, ret+120(FP)
	RET

// A tap's second pixel either follows its first or has no weight, so one load has
// both. That load is 8 bytes for 6 and the store 4 words for 3, so the last column,
// and those at the row's end, are left.
//
// func blendColumnsVector(dst []int16, src []uint8, columns []tap) int
TEXT ·blendColumnsVector(SB), NOSPLIT, $0-80
	MOVQ    dst_base+0(FP), DI
	MOVQ    src_base+24(FP), SI
	MOVQ    src_len+32(FP), R8
	SUBQ    $8, R8
	MOVQ    columns_base+48(FP), BX
	MOVQ    columns_len+56(FP), CX
	DECQ    CX
	VMOVDQU pairs<>(SB), X2
	XORQ    AX, AX

loop:
	CMPQ         AX, CX
	JGE          done
	MOVL         (BX), DX       // tap.at[0]
	CMPQ         DX, R8
	JGT          done
	VMOVQ        (SI)(DX*1), X0
	VPBROADCASTD 8(BX), X1      // tap.weight
	VPSHUFB      X2, X0, X0
	VPMADDWD     X1, X0, X0
	VPSRAD       $4, X0, X0
	VPACKSSDW    X0, X0, X0
	VMOVQ        X0, (DI)
	ADDQ         $6, DI
	ADDQ         $12, BX
	INCQ         AX
	JMP          loop

done:
	MOVQ AX, ret+72(FP)
	RET

// func blendRowsVector(dst []uint8, above, below []int16, weightAbove, weightBelow int16) int
TEXT ·blendRowsVector(SB), NOSPLIT, $0-88
	MOVQ         dst_base+0(FP), DI
	MOVQ         dst_len+8(FP), CX
	ANDQ         $-16, CX
	MOVQ         above_base+24(FP), SI
	MOVQ         below_base+48(FP), BX
	MOVWLZX      weightAbove+72(FP), AX
	VMOVD        AX, X2
	VPBROADCASTW X2, Y2
	MOVWLZX      weightBelow+74(FP), AX
	VMOVD        AX, X3
	VPBROADCASTW X3, Y3
	VPCMPEQW     Y4, Y4, Y4
	VPADDW       Y4, Y4, Y4 // -2
	XORQ         AX, AX

loop:
	CMPQ         AX, CX
	JGE          done
	VPMULHW      (SI)(AX*2), Y2, Y0
	VPMULHW      (BX)(AX*2), Y3, Y1
	VPADDW       Y1, Y0, Y0
	VPSUBW       Y4, Y0, Y0
	VPSRAW       $2, Y0, Y0
	VEXTRACTI128 $1, Y0, X1
	VPACKUSWB    X1, X0, X0
	VMOVDQU      X0, (DI)(AX*1)
	ADDQ         $16, AX
	JMP          loop

done:
	VZEROUPPER
	MOVQ AX, ret+80(FP)
	RET

// Turns 4 pixels into the words r0 r1 r2 r3 r0 r1 r2 r3.
DATA fours<>+0(SB)/8, $0x8009800680038000
GLOBL fours<>(SB), RODATA|NOPTR, $8

#define MIX(shuffle, sums) \
	VPSHUFB  shuffle, Y0, Y2 \
	VPMADDWD Y1, Y2, Y2      \
	VPADDD   Y2, sums, sums

// A step takes 8 pixels, and its loads reach 4 bytes past them. The store is 4 bytes for 3. So
// the last column, and those at the row's end, are left.
//
// func mixColumnsVector(dst, src []uint8, spans []span, halves []int16) int
TEXT ·mixColumnsVector(SB), NOSPLIT, $0-104
	MOVQ         dst_base+0(FP), DI
	MOVQ         src_base+24(FP), R9
	MOVQ         src_len+32(FP), R8
	LEAQ         -4(R9)(R8*1), R8
	MOVQ         spans_base+48(FP), BX
	MOVQ         spans_len+56(FP), CX
	DECQ         CX
	MOVQ         halves_base+72(FP), R10
	VPBROADCASTQ fours<>(SB), Y9
	VPCMPEQW     Y12, Y12, Y12            // -1
	VPSUBW       Y12, Y9, Y10             // greens
	VPSUBW       Y12, Y10, Y11            // blues
	MOVQ         $11, AX
	VMOVQ        AX, X13
	VPBROADCASTQ X13, Y13                 // the shifts of the upper and the lower bits
	VPSRLD       $31, X12, X12
	VPSLLD       $21, X12, X12            // a half
	XORQ         AX, AX

column:
	CMPQ  AX, CX
	JGE   done
	MOVQ  (BX), SI           // span.first
	LEAQ  (SI)(SI*2), SI
	ADDQ  R9, SI
	MOVQ  16(BX), DX
	SUBQ  8(BX), DX          // span.to - span.from
	ADDQ  $7, DX
	ANDQ  $-8, DX
	JZ    done
	LEAQ  (DX)(DX*2), DX
	ADDQ  SI, DX
	CMPQ  DX, R8
	JHI   done
	VPXOR Y3, Y3, Y3
	VPXOR Y4, Y4, Y4
	VPXOR Y5, Y5, Y5

step:
	VMOVDQU     (SI), X0
	VINSERTI128 $1, 12(SI), Y0, Y0
	VMOVDQU     (R10), Y1
	MIX(Y9, Y3)
	MIX(Y10, Y4)
	MIX(Y11, Y5)
	ADDQ        $32, R10
	ADDQ        $24, SI
	CMPQ        SI, DX
	JNE         step

	VPHADDD      Y4, Y3, Y3
	VPHADDD      Y5, Y5, Y5
	VPSLLVD      Y13, Y3, Y3
	VPSLLVD      Y13, Y5, Y5
	VPHADDD      Y5, Y3, Y3
	VEXTRACTI128 $1, Y3, X4
	VPADDD       X12, X3, X3
	VPADDD       X4, X3, X3
	VPSRAD       $22, X3, X3
	VPACKSSDW    X3, X3, X3
	VPACKUSWB    X3, X3, X3
	VMOVD        X3, (DI)
	ADDQ         $3, DI
	ADDQ         $24, BX
	INCQ         AX
	JMP          column

done:
	VZEROUPPER
	MOVQ AX, ret+96(FP)
	RET

// func addRowVector(sums []int32, row []uint8, weight int32) int
TEXT ·addRowVector(SB), NOSPLIT, $0-64
	MOVQ         sums_base+0(FP), DI
	MOVQ         row_base+24(FP), SI
	MOVQ         row_len+32(FP), CX
	ANDQ         $-8, CX
	MOVL         weight+48(FP), AX
	VMOVD        AX, X1
	VPBROADCASTD X1, Y1
	XORQ         AX, AX

loop:
	CMPQ      AX, CX
	JGE       done
	VPMOVZXBD (SI)(AX*1), Y0
	VPMULLD   Y1, Y0, Y0
	VPADDD    (DI)(AX*4), Y0, Y0
	VMOVDQU   Y0, (DI)(AX*4)
	ADDQ      $8, AX
	JMP       loop

done:
	VZEROUPPER
	MOVQ AX, ret+56(FP)
	RET
