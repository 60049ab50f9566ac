// Estimates π from the share of random points in a square that fall inside its quarter circle.
//
//     ferro-shell scripts/examples/pi.rhai [POINTS]
//
// With --conf ferro.seed=1, every run draws the same points.

let n = parse_int(args.get(0) ?? "200000");

let inside = sc.range(0, n, 1, 8)
    .filter(|_i| {
        let x = rand();
        let y = rand();
        x * x + y * y < 1.0
    })
    .count();

let share = inside.to_float() / n;
let error = 4.0 * sqrt(share * (1.0 - share) / n);
print(`π is about ${to_fixed(4.0 * share, 4)}, with a standard error of ${to_fixed(error, 4)}`);
