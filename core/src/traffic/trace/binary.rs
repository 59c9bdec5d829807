//! The formats with records of a fixed size and integer ids.

use super::input::Input;
use super::{Decoder, Fields, Sink, TraceFormat, detect};
use crate::traffic::random::mix;
use crate::traffic::{Access, Aspect, Origin};
use crate::units::Duration;
use crate::{Code, Error, Result};

pub(super) struct Records {
    input: Input,
    format: TraceFormat,
}

impl Records {
    pub(super) fn new(input: Input, format: TraceFormat) -> Result<Self> {
        if input.data().len() > 64 && detect::is_text(input.data()) {
            let reason = format!("this is a text file, and {format} is a binary format");
            return Err(Error::malformed(reason).in_file(input.name));
        }
        Ok(Self { input, format })
    }

    /// Decodes records of `N` bytes, from which `read` takes the seconds, id and size.
    fn decode_as<const N: usize>(
        &mut self,
        sink: &mut Sink,
        read: impl Fn(&[u8; N]) -> (u32, u64, u32),
    ) -> Result<bool> {
        let input = &mut self.input;
        input.refill()?;
        let (records, _) = input.data().as_chunks::<N>();
        let records = &records[..records.len().min(sink.room())];
        let mut digits = itoa::Buffer::new();
        for (index, record) in records.iter().enumerate() {
            let (seconds, id, size) = read(record);
            let key_len = decimal_digits(id);
            let key = if sink.keeps_keys { digits.format(id) } else { "" };
            match sink.time(u64::from(seconds) * Duration::SECOND) {
                Ok(time) => {
                    sink.push(
                        Access { time, size, ..Access::of(mix(id), key_len) },
                        key.as_bytes(),
                    );
                }
                Err(error) => {
                    let offset = input.offset() + (index * N) as u64;
                    sink.bad_row(error.in_file(&input.name).at_offset(offset))?;
                }
            }
        }
        input.consume(records.len() * N);
        let left = input.data().len();
        if input.is_last_window() && (1..N).contains(&left) && sink.room() > 0 {
            let reason = format!("the last record has only {left} of its {N} bytes");
            let error = Error::new(Code::TruncatedInput, reason);
            sink.bad_row(error.in_file(&input.name).at_offset(input.offset()))?;
            input.consume(left);
        }
        Ok(input.is_finished())
    }
}

/// As `ilog10` + 1, which divides and branches, and took a twentieth of a whole replay.
#[inline]
fn decimal_digits(number: u64) -> usize {
    const POWERS: [u64; 20] = {
        let (mut powers, mut exponent) = ([0; 20], 1);
        while exponent < 20 {
            powers[exponent] = 10u64.pow(exponent as u32);
            exponent += 1;
        }
        powers
    };
    // 1233 / 4096 is just under log10(2).
    let fewest = ((64 - number.leading_zeros() as usize) * 1233) >> 12;
    fewest + usize::from(number >= POWERS[fewest])
}

#[inline]
fn bytes_at<const N: usize>(record: &[u8; 24], offset: usize) -> [u8; N] {
    *record[offset..].first_chunk().expect("the field lies within its record")
}

impl Decoder for Records {
    fn decode(&mut self, sink: &mut Sink) -> Result<bool> {
        match self.format {
            TraceFormat::Cache2k => {
                self.decode_as(sink, |id| (0, u32::from_be_bytes(*id).into(), 0))
            }
            _ => self.decode_as(sink, |record| {
                let seconds = u32::from_le_bytes(bytes_at(record, 0));
                let size = u32::from_le_bytes(bytes_at(record, 12));
                (seconds, u64::from_le_bytes(bytes_at(record, 4)), size)
            }),
        }
    }

    fn fields(&self) -> Fields {
        let oracle = self.format == TraceFormat::OracleGeneral;
        Fields { times: oracle, sizes: oracle, ..Fields::default() }
    }

    fn fraction(&self) -> Option<f64> {
        self.input.fraction()
    }

    fn assume(&self, origin: &mut Origin) {
        origin.assume(Aspect::Requests, "Each key is its integer id as unsigned decimal text.");
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn digits_are_counted_as_in_the_text() {
        let powers = (0..20).map(|power| 10u64.pow(power)).chain((0..64).map(|power| 1 << power));
        for number in powers.flat_map(|power| [power - 1, power]).chain([u64::MAX]) {
            assert_eq!(super::decimal_digits(number), number.to_string().len(), "{number}");
        }
    }
}
