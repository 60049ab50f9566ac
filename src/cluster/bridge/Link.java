package ferro;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.Closeable;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;

/** A connection to a native process. link.rs is the other end, and describes each kind of message. */
final class Link implements Closeable {
    enum Kind {
        SHARE, UNSHARE, SUBMIT, CANCEL, DROP_SHUFFLE,
        READY, FAILED, EXECUTOR_ADDED, EXECUTOR_LOST, TASK_STARTED, TASK_ENDED, SET_ENDED,
        RUN, NEED, FETCH, DATA, END, PRINT, BLOCK, REPORT
    }

    record Message(Kind kind, long[] numbers, byte[] bytes) {}

    static final byte[] EMPTY = new byte[0];
    private static final Kind[] KINDS = Kind.values();
    private static final int BUFFER = 1 << 16;

    private final SocketChannel channel;
    private final DataInputStream in;
    private final DataOutputStream out;

    Link(String path) throws IOException {
        channel = SocketChannel.open(UnixDomainSocketAddress.of(path));
        // In Java 17 the streams of java.nio.channels.Channels share a lock, so a waiting read would stop writes.
        in = new DataInputStream(new BufferedInputStream(new InputStream() {
            @Override public int read() throws IOException {
                byte[] one = new byte[1];
                return read(one, 0, 1) < 0 ? -1 : one[0] & 0xff;
            }

            @Override public int read(byte[] bytes, int start, int length) throws IOException {
                return channel.read(ByteBuffer.wrap(bytes, start, Math.min(length, 4 * BUFFER)));
            }
        }, BUFFER));
        out = new DataOutputStream(new BufferedOutputStream(new OutputStream() {
            @Override public void write(int one) throws IOException {
                write(new byte[] {(byte) one}, 0, 1);
            }

            @Override public void write(byte[] bytes, int start, int length) throws IOException {
                for (int end = start + length; start < end; ) {
                    start += channel.write(ByteBuffer.wrap(bytes, start, Math.min(end - start, 4 * BUFFER)));
                }
            }
        }, BUFFER));
    }

    Message receive() throws IOException {
        Kind kind = KINDS[in.readUnsignedByte()];
        long[] numbers = new long[in.readInt()];
        byte[] bytes = new byte[in.readInt()];
        for (int i = 0; i < numbers.length; i++) {
            numbers[i] = in.readLong();
        }
        in.readFully(bytes);
        return new Message(kind, numbers, bytes);
    }

    /** Whether more has already arrived. */
    boolean hasMore() throws IOException {
        return in.available() > 0;
    }

    synchronized void send(Kind kind, byte[] bytes, long... numbers) throws IOException {
        out.writeByte(kind.ordinal());
        out.writeInt(numbers.length);
        out.writeInt(bytes.length);
        for (long number : numbers) {
            out.writeLong(number);
        }
        out.write(bytes);
        out.flush();
    }

    @Override public void close() throws IOException {
        channel.close();
    }
}
