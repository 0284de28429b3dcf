use cuda_video::*;

fn hazard(gl: &gl::Gl, stream: &Stream, resource: &mut gl::Resource) {
    let _ = gl.map(stream, [resource], |[mapped]| Ok(mapped));
}

fn main() {}
