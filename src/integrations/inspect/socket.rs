//! The socket's file: made for its owner alone, never in another's place, and removed at the end.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::path::{self, Path, PathBuf};
use std::thread;
use std::time::Duration;

use rustix::fs::{FlockOperation, Mode};
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketType};

const OWNER_ONLY: Mode = Mode::RUSR.union(Mode::WUSR);
const BACKLOG: i32 = 128;
const LOCK_TRIES: u32 = 100;
const LOCK_PAUSE: Duration = Duration::from_millis(5);

pub(super) struct Socket {
    // Dropped first. While the listener is open, nobody takes the file over or gets its inode.
    _file: OwnFile,
    /// It does not block.
    pub(super) listener: UnixListener,
}

impl Socket {
    pub(super) fn bind(path: &Path) -> io::Result<Self> {
        // The program may change its working directory before the file is removed.
        let absolute = path::absolute(path)?;
        let address = SocketAddrUnix::new(path).map_err(|_| {
            let cause = "a socket's path has at most about 100 bytes, and no NUL";
            io::Error::new(ErrorKind::InvalidInput, cause)
        })?;
        let _turn = absolute.parent().and_then(take_turn);
        remove_if_stale(path, &address)?;

        let socket = new_socket()?;
        // Linux gives the file the socket's mode. Other systems refuse this call, and there the
        // mode is set before `listen`, until which nobody can connect.
        let _ = rustix::fs::fchmod(&socket, OWNER_ONLY);
        net::bind(&socket, &address)?;
        let made = fs::symlink_metadata(path)?;
        let file = OwnFile {
            path: absolute,
            identity: identity(&made),
        };
        if Mode::from_raw_mode(made.mode() as _) != OWNER_ONLY {
            fs::set_permissions(path, Permissions::from_mode(0o600))?;
        }
        // Each accepted socket inherits this. Setting it there would fail once the client has gone.
        #[cfg(target_vendor = "apple")]
        net::sockopt::set_socket_nosigpipe(&socket, true)?;
        net::listen(&socket, BACKLOG)?;
        Ok(Self {
            _file: file,
            listener: socket.into(),
        })
    }
}

/// A socket looks stale between `bind` and `listen`, so programs that start together take turns
/// through a lock on the folder. Any reader of the folder can hold that lock, so the wait is short.
fn take_turn(folder: &Path) -> Option<File> {
    let folder = File::open(folder).ok()?;
    for _ in 0..LOCK_TRIES {
        match rustix::fs::flock(&folder, FlockOperation::NonBlockingLockExclusive) {
            Err(Errno::WOULDBLOCK) => thread::sleep(LOCK_PAUSE),
            locked => return locked.ok().map(|()| folder),
        }
    }
    None
}

fn remove_if_stale(path: &Path, address: &SocketAddrUnix) -> io::Result<()> {
    let found = match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        found => found?,
    };
    if !found.file_type().is_socket() {
        let cause = "something that is not a socket is there; remove it, or choose another path";
        return Err(io::Error::new(ErrorKind::AlreadyExists, cause));
    }
    match net::connect(new_socket()?, address) {
        Err(Errno::CONNREFUSED) => fs::remove_file(path),
        Err(Errno::NOENT) => Ok(()),
        // The errors are those of a full backlog, and of another type of socket.
        Ok(()) | Err(Errno::AGAIN | Errno::INPROGRESS | Errno::PROTOTYPE) => {
            let cause = "a program is already listening there";
            Err(io::Error::new(ErrorKind::AddrInUse, cause))
        }
        Err(error) => Err(error.into()),
    }
}

/// One that does not block, and that child processes do not inherit.
fn new_socket() -> io::Result<OwnedFd> {
    #[cfg(target_os = "linux")]
    let flags = net::SocketFlags::CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    let flags = net::SocketFlags::empty();
    let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
    rustix::io::fcntl_setfd(&socket, rustix::io::FdFlags::CLOEXEC)?;
    rustix::io::ioctl_fionbio(&socket, true)?;
    Ok(socket)
}

struct OwnFile {
    path: PathBuf,
    identity: (u64, u64),
}

fn identity(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

impl Drop for OwnFile {
    fn drop(&mut self) {
        if fs::symlink_metadata(&self.path).is_ok_and(|file| identity(&file) == self.identity) {
            let _ = fs::remove_file(&self.path);
        }
    }
}
