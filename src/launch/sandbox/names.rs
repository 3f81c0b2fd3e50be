//! The names that a sandboxed server looks up. Each gets an address that stands for it, and no query leaves the
//! machine, since that would carry data out. A name is judged and resolved when the server connects to that address.

use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, TcpStream};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE};

use super::HostRule;
use super::confine::GATEWAY;

/// These never leave the sandbox. They look public, since careful servers refuse to connect to any that does not.
const FIRST: u32 = Ipv4Addr::new(28, 0, 0, 1).to_bits();
const MAX_NAMES: usize = 4096;

/// In the order of their addresses.
pub struct Names {
    all: Mutex<Vec<String>>,
    hosts_file: String,
}

impl Names {
    pub fn new(rules: &[HostRule]) -> Self {
        let own = gethostname::gethostname().to_string_lossy().into_owned();
        let mut names = Self { all: Mutex::default(), hosts_file: "127.0.0.1 localhost\n".into() };
        // musl reads this file, and sends its queries only by UDP.
        let is_a_name = |host: &&str| {
            !host.starts_with(['*', '[']) && *host != "localhost" && host.parse::<IpAddr>().is_err()
        };
        for name in rules.iter().map(|rule| rule.host.as_str()).filter(is_a_name) {
            let line = names.address_of(name).map(|address| format!("{address} {name}\n"));
            names.hosts_file.extend(line);
        }
        names.hosts_file += &format!("127.0.0.1 {own}\n");
        names
    }

    /// What the server reads in place of a file of the resolver's.
    pub fn file(&self, path: &Path) -> Option<String> {
        match path.to_str()? {
            "/etc/resolv.conf" => Some(format!("nameserver {GATEWAY}\nsearch .\noptions use-vc\n")),
            "/etc/hosts" => Some(self.hosts_file.clone()),
            _ => None,
        }
    }

    fn address_of(&self, name: &str) -> Option<Ipv4Addr> {
        let mut all = self.all.lock().unwrap_or_else(PoisonError::into_inner);
        let place = all.iter().position(|known| known == name).unwrap_or(all.len());
        if place == all.len() && place < MAX_NAMES {
            all.push(name.into());
        }
        (place < all.len()).then(|| Ipv4Addr::from_bits(FIRST + place as u32))
    }

    pub fn name_of(&self, address: Ipv4Addr) -> Option<String> {
        let place = address.to_bits().checked_sub(FIRST)? as usize;
        self.all.lock().unwrap_or_else(PoisonError::into_inner).get(place).cloned()
    }

    /// Answers queries until the connection ends.
    pub fn serve(&self, mut asker: &TcpStream) -> io::Result<()> {
        loop {
            let mut length = [0; 2];
            asker.read_exact(&mut length)?;
            let mut query = vec![0; u16::from_be_bytes(length).into()];
            asker.read_exact(&mut query)?;
            let reply = self.reply(&query).ok_or(io::ErrorKind::InvalidData)?;
            asker.write_all(&[&(reply.len() as u16).to_be_bytes(), &reply[..]].concat())?;
        }
    }

    fn reply(&self, query: &[u8]) -> Option<Vec<u8>> {
        let query = Packet::parse(query).ok()?;
        let (question, mut reply) = (query.questions.first()?, Packet::new_reply(query.id()));
        reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
        let name = question.qname.to_string().to_ascii_lowercase();
        let is_a_name =
            name.parse::<HostRule>().is_ok_and(|it| it.host == name) && !name.starts_with(['*', '[']);
        match is_a_name.then(|| self.address_of(&name)).flatten() {
            Some(address) if question.qtype == QTYPE::TYPE(TYPE::A) => {
                reply.answers.push(ResourceRecord::new(
                    question.qname.clone(),
                    CLASS::IN,
                    3600,
                    RData::A(address.into()),
                ));
            }
            Some(_) => {}
            None => *reply.rcode_mut() = RCODE::NameError,
        }
        reply.questions.push(question.clone());
        reply.build_bytes_vec().ok()
    }
}
