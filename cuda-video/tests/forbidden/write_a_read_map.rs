use cuda_video::*;

fn hazard(mut map: HostMap) {
    map[0] = 1;
}

fn main() {}
