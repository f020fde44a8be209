// Sums areas on another thread, through a trait object, and survives a panic.
trait Shape {
    fn get_area(&self) -> u64;
}

struct Square(u64);

impl Shape for Square {
    #[inline(never)]
    fn get_area(&self) -> u64 {
        assert!(self.0 > 0, "an empty square");
        self.0 * self.0
    }
}

#[inline(never)]
fn sum_areas(shapes: &[Box<dyn Shape>]) -> u64 {
    shapes.iter().map(|shape| shape.get_area()).sum()
}

fn sum_squares(first: u64) -> u64 {
    let shapes: Vec<_> = (first..=10).map(|side| Box::new(Square(side)) as _).collect();
    sum_areas(&shapes)
}

fn main() {
    assert!(std::panic::catch_unwind(|| sum_squares(0)).is_err());
    println!("area {}", std::thread::spawn(|| sum_squares(1)).join().unwrap());
}
