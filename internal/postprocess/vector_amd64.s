#include "textflag.h"

// func skipBelowVector(values []float32, floor float32) int
TEXT ·skipBelowVector(SB), NOSPLIT, $0-40
	MOVQ         values_base+0(FP), SI
	MOVQ         values_len+8(FP), CX
	ANDQ         $-16, CX
	VBROADCASTSS floor+24(FP), Y2
	XORQ         AX, AX

loop:
	CMPQ    AX, CX
	JGE     done
	VCMPPS  $0x19, (SI)(AX*4), Y2, Y0   // not floor >= value, which holds for NaN
	VCMPPS  $0x19, 32(SI)(AX*4), Y2, Y1
	VORPS   Y1, Y0, Y0
	VTESTPS Y0, Y0
	JNZ     done
	ADDQ    $16, AX
	JMP     loop

done:
	VZEROUPPER
	MOVQ AX, ret+32(FP)
	RET

// func skipFiniteVector(values []float32) int
TEXT ·skipFiniteVector(SB), NOSPLIT, $0-32
	MOVQ values_base+0(FP), SI
	MOVQ values_len+8(FP), CX
	ANDQ $-16, CX
	XORQ AX, AX

loop:
	CMPQ    AX, CX
	JGE     done
	VMOVUPS (SI)(AX*4), Y0
	VMOVUPS 32(SI)(AX*4), Y1
	VSUBPS  Y0, Y0, Y0        // 0, or NaN for NaN and infinity
	VSUBPS  Y1, Y1, Y1
	VORPS   Y1, Y0, Y0
	VPTEST  Y0, Y0
	JNZ     done
	ADDQ    $16, AX
	JMP     loop

done:
	VZEROUPPER
	MOVQ AX, ret+24(FP)
	RET
