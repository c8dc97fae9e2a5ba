//! The plainest executor: a walk over the ops as written, one thread after another. Threads cannot meet.

use choir_compiler::Program;
use choir_compiler::ir::{AtomicKind, Dim, Function, Key, Op, OpKind, Region, eval};
use choir_tests::launch::{Arg, Launch};

/// The lanes of a scalar or vector. A memref is its position in [`Thread::arrays`].
type Lanes = Vec<u64>;

/// The values that leave a region. An error is a `func.return` on its way out.
type Outcome = Result<Vec<Lanes>, Vec<Lanes>>;

struct Thread<'a> {
    program: &'a Program,
    launch: &'a Launch,
    arrays: Vec<Vec<u64>>,
    block: u32,
    number: u32,
}

pub(crate) fn run(program: &Program, launch: &Launch) -> Vec<Arg> {
    let arrays = launch.args.iter().map(|arg| arg.values().to_vec()).collect();
    let mut thread = Thread { program, launch, arrays, block: 0, number: 0 };
    let passed =
        |(arg, position): (&Arg, u64)| if let Arg::Scalar(_, bits) = arg { vec![*bits] } else { vec![position] };
    for block in 0..launch.grid.iter().product() {
        for number in 0..launch.block.iter().product() {
            (thread.block, thread.number) = (block, number);
            thread.call(program.entry(), launch.args.iter().zip(0..).map(passed).collect());
        }
    }
    launch.args.iter().zip(thread.arrays).map(|(arg, values)| Arg::Buffer(arg.element(), values)).collect()
}

impl Thread<'_> {
    fn call(&mut self, function: &Function, args: Vec<Lanes>) -> Vec<Lanes> {
        let mut values = vec![Lanes::new(); function.values.count()];
        self.region(function, &mut values, function.region(), args).expect_err("a function ends in a return")
    }

    fn region(&mut self, function: &Function, values: &mut [Lanes], region: &Region, args: Vec<Lanes>) -> Outcome {
        region.args.iter().zip(args).for_each(|(arg, lanes)| values[arg.index()] = lanes);
        for op in &region.ops {
            let mut operands: Vec<_> = op.operands.iter().map(|operand| values[operand.index()].clone()).collect();
            let results = match op.kind {
                OpKind::Return => return Err(operands),
                OpKind::Yield | OpKind::Condition => return Ok(operands),
                OpKind::If => match op.regions.get(usize::from(operands[0][0] == 0)) {
                    Some(arm) => self.region(function, values, arm, Vec::new())?,
                    None => Vec::new(),
                },
                OpKind::For => {
                    let (ty, mut carried) = (function.values.scalar(op.operands[0]), operands.split_off(3));
                    let mut counter = operands[0][0];
                    while eval::to_int(ty, counter) < eval::to_int(ty, operands[1][0]) {
                        carried =
                            self.region(function, values, &op.regions[0], [vec![vec![counter]], carried].concat())?;
                        counter = counter.wrapping_add(operands[2][0]) & ty.mask();
                    }
                    carried
                }
                OpKind::While => loop {
                    let mut forwarded = self.region(function, values, &op.regions[0], operands)?;
                    if forwarded.remove(0) == [0] {
                        break forwarded;
                    }
                    operands = self.region(function, values, &op.regions[1], forwarded)?;
                },
                OpKind::Call => {
                    let callee = self.program.functions().iter().find(|callee| callee.name == function.callee(op));
                    self.call(callee.unwrap(), operands)
                }
                OpKind::Store => {
                    let array = &mut self.arrays[operands[1][0] as usize][operands[2][0] as usize..];
                    array[..operands[0].len()].copy_from_slice(&operands[0]);
                    Vec::new()
                }
                OpKind::Addo | OpKind::Subo | OpKind::Mulo => {
                    let (result, overflow) = eval::overflowing(op.kind, operands[0][0], operands[1][0]);
                    vec![vec![result], vec![overflow.into()]]
                }
                OpKind::Alloca => {
                    self.arrays.push(vec![0; function.values.memref(op.result()).size.unwrap() as usize]);
                    vec![vec![self.arrays.len() as u64 - 1]]
                }
                _ => {
                    let lanes = function.values.ty(op.result()).lanes().unwrap().1;
                    vec![(0..lanes.into()).map(|lane| self.lane(function, op, &operands, lane)).collect()]
                }
            };
            op.results.iter().zip(results).for_each(|(result, lanes)| values[result.index()] = lanes);
        }
        Ok(Vec::new())
    }

    /// One lane of an op's only result.
    fn lane(&mut self, function: &Function, op: &Op, operands: &[Lanes], lane: usize) -> u64 {
        let (ty, from) = (function.values.scalar(op.result()), || function.values.scalar(op.operands[0]));
        let axis = op.optional_payload::<Dim>().map_or(0, |dim| dim as usize);
        let along =
            |number: u32, extent: [u32; 3]| u64::from(number / extent[..axis].iter().product::<u32>() % extent[axis]);
        let (thread, block) = (along(self.number, self.launch.block), along(self.block, self.launch.grid));
        let index = op.number(Key::Index) as usize;
        match op.kind {
            OpKind::ThreadIdx => thread,
            OpKind::BlockIdx => block,
            OpKind::BlockDim => self.launch.block[axis].into(),
            OpKind::GridDim => self.launch.grid[axis].into(),
            OpKind::GlobalIdx => block * u64::from(self.launch.block[axis]) + thread,
            OpKind::Constant | OpKind::VecConstant => op.bits(),
            OpKind::Splat | OpKind::Bitcast => operands[0][0],
            OpKind::Extract => operands[0][index],
            OpKind::Insert if lane == index => operands[1][0],
            OpKind::Insert => operands[0][lane],
            OpKind::VecShuffle => operands[0][op.shuffled_lane(lane)],
            OpKind::Select => operands[2 - operands[0][0] as usize][lane],
            OpKind::Cmp | OpKind::VecCmp => {
                eval::compare(op.payload(), from(), operands[0][lane], operands[1][lane]).into()
            }
            OpKind::Cast => eval::cast(from(), ty, operands[0][0]).unwrap(),
            OpKind::Load => self.arrays[operands[0][0] as usize][operands[1][0] as usize + lane],
            OpKind::AtomicCas => {
                let element = &mut self.arrays[operands[2][0] as usize][operands[3][0] as usize];
                std::mem::replace(element, if *element == operands[0][0] { operands[1][0] } else { *element })
            }
            OpKind::AtomicRmw => {
                let element = &mut self.arrays[operands[1][0] as usize][operands[2][0] as usize];
                let name = format!("arith.{}", op.payload::<AtomicKind>().word().trim_start_matches("bit_"));
                let combined = |kind| eval::arith(kind, ty, &[*element, operands[0][0]]).unwrap().unwrap();
                std::mem::replace(element, OpKind::from_name(&name).map_or(operands[0][0], combined))
            }
            kind => {
                eval::arith(kind, ty, &operands.iter().map(|lanes| lanes[lane]).collect::<Vec<_>>()).unwrap().unwrap()
            }
        }
    }
}
