match = 1; case = 2; type = 3; _ = 4
match(x); match[x]; type(x); match[x]: int = 1
match x, *y:
    case [1, *_] | (-1 + 2j, "a" "b") | {"k": a.b, **rest} as z if z: pass
    case Point(1, y=None) | (): pass
type Pair[T: int = int, *Ts = *(), **P] = tuple[T, T]
class A[T](B, metaclass=M):
    async def f[U](self, a, /, b=1, *c: *Ts, d, **e) -> U: ...
x = f"{f"{f'{1}'}"!r:>{w}.{p}} {{}} {y = } {"\n".join(z)} {
    1  # a comment
}"
x = t"{a!s:{b}}" rt"\{c}"
try: pass
except* (A, B) as e: pass
try: pass
except A, B: pass
with (a as b, c as d,): pass
with (a, b): pass
with (a) as b, (c): pass
x = 1if y else 0x_f, 1_0.e-1j, 0o7, 0b1, 00, .5
print(*a, *b, c=1, *d, **e); x[a:b, ::c, *d]; x[y := 1]
@a[0].b or c
def f(): return *a, b
if x: \
    pass
µ = données = 名前 = 1
