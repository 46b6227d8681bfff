use std::collections::HashMap;

#[inline(never)]
fn count(turns: u64) -> usize {
    let mut seen: HashMap<String, u64> = HashMap::new();
    for i in 0..turns {
        *seen.entry((i % 1009).to_string()).or_insert(0) += 1;
    }
    seen.len()
}

fn main() {
    let other = std::thread::spawn(|| count(1_000_000) + 1);
    println!("{}", count(1_000_000) + other.join().unwrap());
}
