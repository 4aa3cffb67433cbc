import { Button, Center, Divider, PasswordInput, Stack, Text, Title } from '@mantine/core';
import { useDocumentTitle } from '@mantine/hooks';
import { useMutation } from '@tanstack/react-query';
import { useNavigate } from '@tanstack/react-router';
import { useEffect, useRef, useState, type ReactNode } from 'react';
import { call } from '../api/client';
import { keepCredential, whySignedOut } from '../api/credential';
import type { Session } from '../api/types';
import { Notice, Problem } from '../parts/states';

async function tokenFor(proof: { readonly code: string } | { readonly token: string }): Promise<string> {
  if ('code' in proof) return (await call<Session>(['session'], { method: 'POST', body: proof, token: null })).token;
  if (!/^[!-~]+$/.test(proof.token)) throw new Error('That is not a token: paste it alone, with no words around it');
  const { backend } = await call<{ backend: string }>(['server'], proof);
  if (backend !== 'local') return proof.token;
  // Any user of that machine can take the port while the server is down, and would be sent whatever the page keeps.
  const { code } = await call<{ code: string }>(['session', 'codes'], { ...proof, method: 'POST' });
  return tokenFor({ code });
}

export function SignIn({ code }: { readonly code: string | null }): ReactNode {
  useDocumentTitle('Sign in · Allot');
  const navigate = useNavigate();
  const [token, setToken] = useState('');
  const { mutate, error, isPending } = useMutation({
    mutationFn: tokenFor,
    onSuccess: (proven) => keepCredential(proven),
    // Takes the code out of the address bar.
    onSettled: () => navigate({ to: '.', search: true, replace: true }),
  });

  const spent = useRef<string>(null);
  useEffect(() => {
    if (code === null || code === spent.current) return;
    spent.current = code;
    mutate({ code });
  }, [code, mutate]);

  return (
    <Center component="main" mih="100dvh" p="md">
      <form
        className="panel"
        style={{ width: '26rem', padding: '2rem' }}
        onSubmit={(event) => {
          event.preventDefault();
          mutate({ token: token.trim().replace(/^Bearer\s+/i, '') });
        }}
      >
        <Stack>
          <img src="/favicon.svg" alt="" width={40} height={40} />
          <Title order={1}>Sign in to Allot</Title>
          {error ? <Problem error={error} /> : whySignedOut() && <Notice tone="plain">{whySignedOut()}</Notice>}
          <Text c="dimmed">
            Run <code>allot ui</code> in a terminal and open the link that it prints. The link works once.
          </Text>
          <Divider label="or" />
          <PasswordInput
            label="Token"
            description="The contents of ~/.allot/token, or of shared-token there on a shared machine. On Kubernetes, a token of the cluster."
            autoComplete="off"
            required
            withAsterisk={false}
            value={token}
            onChange={({ target }) => setToken(target.value)}
          />
          <Button type="submit" loading={isPending}>
            Sign in
          </Button>
        </Stack>
      </form>
    </Center>
  );
}
