/* What vdso.c copies into a program's vDSO. Here it is only data, and refers to nothing outside. */
#include "determinism/vdso.h"

/* The layout of struct parameters. */
#define FOR_CLOCK_GETTIME 0
#define FOR_GETTIMEOFDAY 32
#define TO_ORIGINAL 0
#define SECONDS 8
#define FRACTION 16
#define FRACTIONS_IN_SECOND 24

#define CLOCK_REALTIME_COARSE 5

.macro export name
    .globl \name
    .hidden \name
\name:
.endm

    .section .rodata
    .balign 16
export vdso_functions
.Lparameters:
    .zero 64

#ifdef __x86_64__

.macro find_original shift
    endbr64
    lea .Lparameters(%rip), %rax
    add \shift + TO_ORIGINAL(%rax), %rax
.endm

/* Calls the original, adds the offset to the time that `pointer` leads to, and returns. */
.macro call_and_add shift, pointer
    push \pointer
    call *%rax
    pop %rsi
    test %eax, %eax
    jnz 9f
    lea .Lparameters + \shift(%rip), %rdi
    mov SECONDS(%rdi), %rdx
    mov FRACTION(%rdi), %rcx
    add 8(%rsi), %rcx
    cmp FRACTIONS_IN_SECOND(%rdi), %rcx
    jb 8f
    sub FRACTIONS_IN_SECOND(%rdi), %rcx
    inc %rdx
8:  add %rdx, (%rsi)
    mov %rcx, 8(%rsi)
9:  ret
.endm

export vdso_clock_gettime
.Lclock_gettime:
    find_original FOR_CLOCK_GETTIME
    cmp $LAST_WALL_CLOCK, %edi
    ja 1f
    mov $WALL_CLOCKS, %edx
    bt %edi, %edx
    jc 2f
1:  jmp *%rax
2:  call_and_add FOR_CLOCK_GETTIME, %rsi

export vdso_gettimeofday
    find_original FOR_GETTIMEOFDAY
    test %rdi, %rdi
    jnz 2f
    jmp *%rax
2:  call_and_add FOR_GETTIMEOFDAY, %rdi

export vdso_time
    endbr64
    push %rdi
    sub $16, %rsp
    mov $CLOCK_REALTIME_COARSE, %edi
    mov %rsp, %rsi
    call .Lclock_gettime
    mov (%rsp), %rax
    add $16, %rsp
    pop %rdi
    test %rdi, %rdi
    jz 1f
    mov %rax, (%rdi)
1:  ret

#else /* arm64 */

.macro find_original shift
    hint #34 /* bti c */
    adr x16, .Lparameters
    ldr x2, [x16, #\shift + TO_ORIGINAL]
    add x16, x16, x2
.endm

/* Calls the original, adds the offset to the time that `pointer` leads to, and returns. */
.macro call_and_add shift, pointer
    stp \pointer, x30, [sp, #-16]!
    blr x16
    ldp x1, x30, [sp], #16
    cbnz w0, 9f
    adr x2, .Lparameters + \shift
    ldp x3, x4, [x2, #SECONDS]
    ldr x5, [x2, #FRACTIONS_IN_SECOND]
    ldp x6, x7, [x1]
    add x6, x6, x3
    add x7, x7, x4
    subs x5, x7, x5
    csel x7, x5, x7, hs
    cinc x6, x6, hs
    stp x6, x7, [x1]
9:  ret
.endm

export vdso_clock_gettime
    find_original FOR_CLOCK_GETTIME
    cmp w0, #LAST_WALL_CLOCK
    b.hi 1f
    mov w2, #WALL_CLOCKS
    lsr w2, w2, w0
    tbnz w2, #0, 2f
1:  br x16
2:  call_and_add FOR_CLOCK_GETTIME, x1

export vdso_gettimeofday
    find_original FOR_GETTIMEOFDAY
    cbnz x0, 2f
    br x16
2:  call_and_add FOR_GETTIMEOFDAY, x0

export vdso_time /* its vDSO has none */

#endif

    .balign 16
export vdso_functions_end

    .section .note.GNU-stack, "", %progbits
