use driftcheck::{Call, Harness, Outcome, Stop};

// Asking for a type or a single value that a case does not have declines the case.
fn quantize(call: &mut Call) -> Outcome {
    if call.param::<String>("rounding")? != "half_even" {
        return Err(Stop::unsupported("it rounds halves to even"));
    }
    let (x, y) = (call.input::<f32>("x")?, call.output::<i8>("y")?);
    let scale = call.param("output.scale")?;
    my_kernels::quantize(x, y, scale, call.param("output.zero_point")?);
    Ok(())
}

fn main() -> std::process::ExitCode {
    Harness::new().kernel("mine", "quantize", quantize).run()
}
