"""The plain LZ77 variant of Microsoft's Xpress compression (MS-XCA, section 2.4)."""

from engine.capture.errors import CaptureError


def unpack(data: bytes, size: int) -> bytes:
    out = bytearray()
    at = flags = left = 0
    nibble = None
    try:
        while len(out) < size:
            if not left:
                flags, left = int.from_bytes(data[at : at + 4], "little"), 32
                at += 4
            run = min(left - (flags & (1 << left) - 1).bit_length(), size - len(out))
            if run:
                data[at + run - 1]
                out += data[at : at + run]
                at += run
                left -= run
                continue
            left -= 1
            match = data[at] | data[at + 1] << 8
            at += 2
            distance, length = (match >> 3) + 1, match & 7
            if length == 7:
                if nibble is None:
                    extra, nibble = data[at] & 15, data[at] >> 4
                    at += 1
                else:
                    extra, nibble = nibble, None
                length += extra
                if extra == 15:
                    length += data[at]
                    at += 1
                    if data[at - 1] == 255:
                        length = data[at] | data[at + 1] << 8
                        at += 2
                        if not length:
                            length = int.from_bytes(data[at : at + 4], "little")
                            at += 4
            length = min(length + 3, size - len(out))
            out[-distance]
            pattern = out[-distance:] if distance <= length else out[-distance : length - distance]
            out += (pattern * (length // len(pattern) + 1))[:length]
    except IndexError as error:
        raise CaptureError("a compressed block of the capture is damaged") from error
    return bytes(out)
